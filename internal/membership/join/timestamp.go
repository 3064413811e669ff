package join

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// timestamp is YAML's type of that name. The YAML library reads only some of its forms: none with a space and a zone.
var timestamp = regexp.MustCompile(`(?i)^(\d{4}-\d\d?-\d\d?)` +
	`(?:(?:T|[ \t]+)(\d\d?:\d\d:\d\d)(?:[.,]\d*)?[ \t]*(?:Z|([-+])(\d\d?)(?::?(\d\d))?)?)?$`)

// fullZone ends a timestamp that cannot be the beginning of a longer one.
var fullZone = regexp.MustCompile(`(?i)(Z|[-+]\d\d?:\d\d|[-+]\d{4})$`)

// parseTimestamp returns whole seconds, or the zero time for what is no timestamp. As in YAML, one without a zone is
// in UTC, and a date is its midnight.
func parseTimestamp(text string) time.Time {
	parts := timestamp.FindStringSubmatch(text)
	if parts == nil {
		return time.Time{}
	}
	date, clock, sign, hours, minutes := parts[1], parts[2], parts[3], parts[4], parts[5]
	at, _ := time.Parse("2006-1-2 15:04:05 -07:00",
		fmt.Sprintf("%s %s %s%02s:%02s", date, cmp.Or(clock, "00:00:00"), cmp.Or(sign, "+"), hours, minutes))
	return at
}

// mayBeCutIn reports whether a text stops, without the end of a line, at a timestamp that could have gone on.
// What a cut leaves of one is often another: a date, or a time without its zone.
func mayBeCutIn(text, value string) bool {
	stopsThere := value != "" && strings.HasSuffix(strings.TrimRight(text, " \t"), value)
	return stopsThere && !fullZone.MatchString(value)
}
