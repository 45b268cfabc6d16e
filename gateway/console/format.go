package console

import (
	"cmp"
	"fmt"
	"html/template"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"topicgate/gateway"
	"topicgate/gateway/config"
	"topicgate/internal/phrase"
)

// functions all return plain text, which the templates escape.
func functions() template.FuncMap {
	return template.FuncMap{
		"asset": assetPath, "instancePath": instancePath, "statusTone": statusTone, "protocol": protocolName, "partitionsLabel": partitionsLabel,
		"number": formatNumber[int64], "count": formatNumber[int], "plural": plural, "size": formatSize, "span": formatSpan,
		"ago": ago, "sentence": sentence, "words": words, "concerns": concerns, "usages": usages, "some": phrase.SomeOf,
		"permission": permissionLabel, "minus": func(a, b *int64) int64 { return *a - *b },
		"int": gateway.Value[int64], "text": gateway.Value[string], "bool": gateway.Value[bool],
	}
}

func protocolName(protocol string) string {
	names := map[string]string{config.ProtocolKafka: "Kafka", config.ProtocolPulsar: "Pulsar", config.ProtocolRocketMQ: "RocketMQ"}
	return cmp.Or(names[protocol], protocol)
}

func partitionsLabel(protocol string) string {
	if protocol == config.ProtocolRocketMQ {
		return "Queues"
	}
	return "Partitions"
}

func formatNumber[T int | int64](n T) string { return message.NewPrinter(language.English).Sprint(n) }

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	if stem, found := strings.CutSuffix(noun, "ry"); found {
		noun = stem + "rie"
	}
	return formatNumber(n) + " " + noun + "s"
}

// rounded keeps about three digits.
func rounded(amount float64) string {
	scale := 1.0
	if amount < 10 {
		scale = 100
	} else if amount < 100 {
		scale = 10
	}
	return strconv.FormatFloat(math.Round(amount*scale)/scale, 'f', -1, 64)
}

func formatSize(bytes int64) string {
	return scaled(float64(bytes), 1024, " B", " KiB", " MiB", " GiB", " TiB")
}

func scaled(amount, step float64, units ...string) string {
	for len(units) > 1 && amount >= step {
		amount, units = amount/step, units[1:]
	}
	return rounded(amount) + units[0]
}

// formatSpan is for reading. Fields use a form that reads back exactly.
func formatSpan(ms int64) string {
	if ms == gateway.Unlimited {
		return "Unlimited"
	}
	const second, minute, hour, day = 1000, 60_000, 3_600_000, 86_400_000
	switch {
	case ms >= day && ms%day == 0:
		return plural(int(ms/day), "day")
	case ms == hour:
		return "1 hour"
	case ms > hour:
		return rounded(float64(ms)/hour) + " hours"
	case ms >= minute && ms%minute == 0:
		return plural(int(ms/minute), "minute")
	default:
		return rounded(float64(ms)/second) + " s"
	}
}

func ago(t time.Time) string {
	switch age := time.Since(t); {
	case age < -time.Minute || age >= 7*24*time.Hour:
		return t.UTC().Format("2 Jan 2006")
	case age < time.Minute:
		return "just now"
	case age < time.Hour:
		return fmt.Sprintf("%d min ago", age/time.Minute)
	case age < 24*time.Hour:
		return fmt.Sprintf("%d h ago", age/time.Hour)
	default:
		return plural(int(age/(24*time.Hour)), "day") + " ago"
	}
}

// sentence gives a message, which is written to follow a colon, a capital and a full stop.
func sentence(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if text == "" {
		return ""
	}
	// A first word that is not a plain one may be a name, whose case matters.
	if word, _, _ := strings.Cut(text, " "); word == "auto-create" || !strings.ContainsFunc(strings.TrimSuffix(word, ":"), func(r rune) bool { return !unicode.IsLower(r) }) {
		text = string(unicode.ToUpper(first)) + text[size:]
	}
	if !strings.HasSuffix(text, ".") && !strings.HasSuffix(text, "?") {
		text += "."
	}
	return text
}

// words turns one of the gateway's own identifiers, such as partition-order or describeConfigs, into a label.
func words(identifier any) string {
	var label strings.Builder
	for i, r := range fmt.Sprint(identifier) {
		switch {
		case i == 0:
			label.WriteRune(unicode.ToUpper(r))
		case r == '-':
			label.WriteByte(' ')
		case r == ',':
			label.WriteString(" and ")
		case unicode.IsUpper(r):
			label.WriteString(" " + string(unicode.ToLower(r)))
		default:
			label.WriteRune(r)
		}
	}
	return strings.Replace(label.String(), "Auto create", "Auto-create", 1)
}
