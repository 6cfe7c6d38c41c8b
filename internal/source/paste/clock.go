package paste

import (
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// present stands for the moment of the paste until that is known. An age is
// read as a time before it, far from any date that a cluster has written.
var present = time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)

// relative is true of a time that was read from an age.
func relative(t time.Time) bool { return t.Year() > 2120 }

const (
	span     = `(?:\d{1,5}[ydhms]){1,3}`
	someTime = `(?:` + span + `|<unknown>|<invalid>)`
)

const (
	day  = 24 * time.Hour
	year = 365 * day
)

var units = map[byte]time.Duration{'s': time.Second, 'm': time.Minute, 'h': time.Hour, 'd': day, 'y': year}

// parseSpan reads a duration as kubectl prints it: "2d10h".
func parseSpan(text string) (total time.Duration, ok bool) {
	const maxPart, maxTotal = 20 * year, 50 * year
	if text == "" {
		return 0, false
	}
	for text != "" {
		digits := strings.IndexFunc(text, func(r rune) bool { return r < '0' || r > '9' })
		if digits <= 0 {
			return 0, false
		}
		unit := units[text[digits]]
		n, err := strconv.Atoi(text[:digits])
		if err != nil || unit == 0 || time.Duration(n) > maxPart/unit {
			return 0, false
		}
		total += time.Duration(n) * unit
		text = text[digits+1:]
	}
	return total, total < maxTotal
}

// ago turns an age into a time. An unknown age gives the zero time, and one that is <invalid>, for lying in the future, the present.
func ago(age string) metav1.Time {
	if d, ok := parseSpan(age); ok || age == "<invalid>" {
		return metav1.NewTime(present.Add(-d))
	}
	if m := spelledAge().FindStringSubmatch(age); m != nil {
		return ago(strconv.Itoa(int(max(1, number(m[1])))) + m[2][:1])
	}
	return date(age)
}

var spelledAge = pattern(`^(\d+|an?|a few) (second|minute|hour|day)s?(?: ago)?$`)

// date reads a time as describe or the API prints it. Anything else, and the years that stand for never, give the zero time.
func date(text string) metav1.Time {
	text = strings.Join(strings.Fields(text), " ")
	for _, layout := range []string{time.RFC1123Z, time.RFC3339, "Mon, 2 Jan 2006 15:04:05 -0700", "2006-01-02 15:04:05 -0700 MST"} {
		if t, err := time.Parse(layout, text); err == nil && t.Year() > 2000 && !relative(t) {
			return metav1.NewTime(t.UTC())
		}
	}
	return metav1.Time{}
}

func optional(t metav1.Time) *metav1.Time {
	if t.IsZero() {
		return nil
	}
	return &t
}
