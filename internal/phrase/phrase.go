// Package phrase has the phrases that the command line and the console share.
package phrase

import (
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"topicgate/gateway"
)

// maxNames bounds a list within a sentence.
const maxNames = 10

// UnitTitle names what a migration moves.
func UnitTitle(unit gateway.Unit) string {
	switch {
	case len(unit.Topics) == 1:
		return unit.Topics[0]
	case len(unit.Topics) > 1:
		return andMore(unit.Topics[0], len(unit.Topics)-1)
	case len(unit.Groups) > 0:
		return "group " + SomeOf(unit.Groups)
	}
	return "transactional id " + SomeOf(unit.Transactions)
}

// SomeOf lists the first names, and counts the rest.
func SomeOf(names []string) string {
	if more := len(names) - maxNames; more > 0 {
		return andMore(strings.Join(names[:maxNames], ", "), more)
	}
	return strings.Join(names, ", ")
}

func andMore(named string, more int) string {
	return message.NewPrinter(language.English).Sprintf("%s and %d more", named, more)
}
