package wire

// Code is what a request asks for, or how a response came out.
type Code int32

// The requests that clients send to brokers.
const (
	Send               Code = 10
	Pull               Code = 11
	QueryMessage       Code = 12
	QueryOffset        Code = 14
	UpdateOffset       Code = 15
	CreateTopic        Code = 17
	AllTopicConfigs    Code = 21
	BrokerConfig       Code = 26
	BrokerRuntime      Code = 28
	SearchOffset       Code = 29
	MaxOffset          Code = 30
	MinOffset          Code = 31
	EarliestStoreTime  Code = 32
	ViewMessage        Code = 33
	Heartbeat          Code = 34
	Unregister         Code = 35
	SendBack           Code = 36
	EndTransaction     Code = 37
	GroupMembers       Code = 38
	Lock               Code = 41
	Unlock             Code = 42
	CheckFilter        Code = 46
	CreateGroup        Code = 200
	AllGroupConfigs    Code = 201
	TopicStats         Code = 202
	GroupConnections   Code = 203
	DeleteGroup        Code = 207
	ConsumeStats       Code = 208
	DeleteTopic        Code = 215
	ResetOffset        Code = 222
	TopicGroups        Code = 300
	SendV2             Code = 310
	SendBatch          Code = 320
	SendReply          Code = 324
	SendReplyV2        Code = 325
	TopicConfig        Code = 351
	GroupConfig        Code = 352
	LitePull           Code = 361
	Recall             Code = 370
	QueryAssignment    Code = 400
	SetRequestMode     Code = 401
	AllRequestModes    Code = 402
	Pop                Code = 200050
	Ack                Code = 200051
	Peek               Code = 200052
	ChangeInvisibility Code = 200053
	Notification       Code = 200054
	BatchAck           Code = 200151
)

// The requests that clients send to name servers.
const (
	PutSetting    Code = 100
	GetSetting    Code = 101
	GetRoute      Code = 105
	GetCluster    Code = 106
	ListTopics    Code = 206
	DeleteRoute   Code = 216
	ClusterTopics Code = 224
)

// The requests that brokers send to clients.
const (
	CheckTransaction Code = 39
	MembersChanged   Code = 40
	ResetClient      Code = 220
	ConsumerStatus   Code = 221
	ConsumerInfo     Code = 307
	ConsumeDirectly  Code = 309
	PushReply        Code = 326
)

// The codes of responses.
const (
	Success     Code = 0
	SystemError Code = 1
	SystemBusy  Code = 2
	Unsupported Code = 3
	// FlushTimeout, NoSlave and SlaveTimeout answer a send that was stored.
	FlushTimeout     Code = 10
	NoSlave          Code = 11
	SlaveTimeout     Code = 12
	IllegalMessage   Code = 13
	Unavailable      Code = 14
	NoPermission     Code = 16
	NoTopic          Code = 17
	PullNotFound     Code = 19
	PullRetry        Code = 20
	OffsetMoved      Code = 21
	QueryNotFound    Code = 22
	NoGroup          Code = 26
	InvalidParameter Code = 29
	NotOnline        Code = 206
	PollingTimeout   Code = 210
	FlowControl      Code = 215
)

// Language is that of a client, by its number in a binary header.
type Language uint8

// The languages that the gateway tells apart.
const (
	Java  Language = 0
	other Language = 7
	Go    Language = 9
)

var languages = [...]string{"JAVA", "CPP", "DOTNET", "PYTHON", "DELPHI", "ERLANG", "RUBY", "OTHER", "HTTP", "GO", "PHP", "OMS", "RUST", "NODE_JS"}

func languageOf(name []byte) Language {
	for i, known := range languages {
		if string(name) == known {
			return Language(i)
		}
	}
	return other
}

func (l Language) String() string {
	if int(l) >= len(languages) {
		l = other
	}
	return languages[l]
}
