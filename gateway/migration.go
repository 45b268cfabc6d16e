package gateway

import (
	"context"
	"time"
)

// CauseMigration is a step that a migration's stage or an obstacle does not allow.
const CauseMigration Cause = "migration"

// Stage is how far a migration has come.
type Stage string

// The stages. A cutover leads from StageReady through those between to StageMoved, and a rollback through the same ones back.
const (
	// StageProvisioning creates the topics on the other backend.
	StageProvisioning Stage = "provisioning"
	// StageReady has traffic on the backend that the migration started from.
	StageReady Stage = "ready"
	// StageQueued waits for its turn, with traffic flowing.
	StageQueued Stage = "queued"
	// StageFencing waits for every replica to stop the writes.
	StageFencing Stage = "fencing"
	// StageDraining sees that nobody else writes, and waits for Kafka's groups to catch up.
	StageDraining Stage = "draining"
	// StageHandover sets the readers' places on the other backend.
	StageHandover Stage = "handover"
	// StageAborting takes a handover back. Writes flow, and only groups that live on the other backend wait.
	StageAborting Stage = "aborting"
	// StageSettling has writes on the other backend, and waits for the readers to follow.
	StageSettling Stage = "settling"
	// StageMoved has traffic on the backend that the migration leads to.
	StageMoved Stage = "moved"
	// StageFinished leaves the topics where they are, with no rollback.
	StageFinished Stage = "finished"
)

// Known is false for a stage that a later release has added. Such a migration is held, and left to that release.
func (s Stage) Known() bool {
	switch s {
	case StageProvisioning, StageReady, StageQueued, StageFencing, StageDraining, StageHandover, StageAborting, StageSettling, StageMoved, StageFinished:
		return true
	}
	return false
}

// Fenced reports whether writes or groups wait at this stage.
func (s Stage) Fenced() bool {
	return s == StageFencing || s == StageDraining || s == StageHandover || s == StageAborting || !s.Known()
}

// AtRest reports whether a migration stays at this stage until it is told otherwise.
func (s Stage) AtRest() bool { return s == StageReady || s == StageMoved || s == StageFinished }

// Migration is the move of one unit, as an operator sees it.
type Migration struct {
	ID string `json:"id"`
	Unit
	From string `json:"from"`
	To   string `json:"to"`
	// Backend is the one of the two that takes the writes.
	Backend string    `json:"backend"`
	Stage   Stage     `json:"stage"`
	Since   time.Time `json:"since"`
	MigrationOptions
	// Waiting says what the stage waits for.
	Waiting string `json:"waiting,omitempty"`
	// Failure says why the last cutover or rollback was given up. The next one clears it.
	Failure string `json:"failure,omitempty"`
	// FencedMs is how long the last one held writes.
	FencedMs int64    `json:"fencedMs,omitempty"`
	Behind   []Reader `json:"behind,omitempty"`
	// Progress is there when it was asked for.
	Progress []TopicProgress `json:"progress,omitempty"`
}

// MigrationOptions are chosen at the start of a migration.
type MigrationOptions struct {
	// Shadow copies acknowledged writes to separate topics on the target, while the source takes them.
	Shadow bool `json:"shadow,omitempty"`
	// Mirrored says that MirrorMaker 2 copies the history, so that the cutover waits for it in place of the groups.
	Mirrored bool `json:"mirrored,omitempty"`
	// OpenAutoCreate holds the instance's auto-create on until the migration finishes.
	OpenAutoCreate bool `json:"openAutoCreate,omitempty"`
}

// TopicProgress is the live state of one topic of a migration.
type TopicProgress struct {
	Topic string `json:"topic"`
	// Lag is how many messages the slowest group has yet to consume. It is nil when a backend does not tell.
	Lag    *int64     `json:"lag,omitempty"`
	Groups []GroupLag `json:"groups"`
	// Stranded is set when the backend that the topic has left took writes since.
	Stranded bool          `json:"stranded,omitempty"`
	Shadow   *ShadowCounts `json:"shadow,omitempty"`
}

// GroupLag is how far a group is behind, on the backend that it reads from.
type GroupLag struct {
	Name    string `json:"name"`
	Backend string `json:"backend"`
	Members int64  `json:"members"`
	Lag     int64  `json:"lag"`
}

// ShadowCounts account for the messages that were acknowledged while a topic was shadowed.
type ShadowCounts struct {
	// Topic is the one on the target that gets the copies.
	Topic  string `json:"topic,omitempty"`
	Copied int64  `json:"copied"`
	// Dropped found the buffer full, and Failed could not be read or written. Both are gaps.
	Dropped int64 `json:"dropped"`
	Failed  int64 `json:"failed"`
	// Interrupted counts the replicas that died while they copied. Each leaves a gap of unknown size.
	Interrupted int64 `json:"interrupted"`
}

// Selection picks topics, and through them units or migrations.
type Selection struct {
	Topics []string `json:"topics,omitempty"`
	// Groups are Kafka groups, for those that have stayed behind their topics.
	Groups []string `json:"groups,omitempty"`
	All    bool     `json:"all,omitempty"`
}

// MigrationRequest asks for a plan, or for migrations to start.
type MigrationRequest struct {
	Selection
	// To names the backend to move to. Empty is the target.
	To string `json:"to,omitempty"`
	MigrationOptions
}

// MigrationPlan is what a request would move, and what would not survive that.
type MigrationPlan struct {
	From  string        `json:"from"`
	To    string        `json:"to"`
	Units []PlannedUnit `json:"units"`
}

// PlannedUnit is a unit with its topics as they would be created, and its connected clients.
type PlannedUnit struct {
	SurveyedUnit
	Shapes  map[string]Shape `json:"shapes"`
	Clients []Member         `json:"clients"`
}

// MigrationStep asks for a cutover, a rollback or a finish. With nothing selected it takes the one open migration.
type MigrationStep struct {
	Selection
	// Overrides wave obstacles through, each as RULE or RULE:SUBJECT.
	Overrides []string `json:"overrides,omitempty"`
	// TimeoutMs is how long writes may be held before the step is given up. QuietMs is how long the
	// old side must stand still, to show that nobody writes around the gateway. Zero is the default.
	TimeoutMs int64 `json:"timeoutMs,omitempty"`
	QuietMs   int64 `json:"quietMs,omitempty"`
}

// BlockedError is what a Refusal wraps when obstacles hold a step up.
type BlockedError struct{ Obstacles []Obstacle }

func (e *BlockedError) Error() string { return "obstacles hold the migration up" }

// Migrator is all that the admin API needs of an instance's migrations. Every error is a *Refusal.
// A step returns once it is on record, and any replica carries it out. Asking for one twice does it once.
type Migrator interface {
	PlanMigration(ctx context.Context, caller *Caller, request MigrationRequest) (MigrationPlan, error)
	StartMigration(ctx context.Context, caller *Caller, request MigrationRequest) ([]Migration, error)
	// Migrations returns the selected ones, or all when nothing is selected. Progress costs calls to the brokers.
	Migrations(ctx context.Context, caller *Caller, selection Selection, progress bool) ([]Migration, error)
	Cutover(ctx context.Context, caller *Caller, step MigrationStep) ([]Migration, error)
	// Rollback also gives up a cutover that has not switched yet.
	Rollback(ctx context.Context, caller *Caller, step MigrationStep) ([]Migration, error)
	Finish(ctx context.Context, caller *Caller, step MigrationStep) ([]Migration, error)
}
