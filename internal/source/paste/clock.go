package paste

import (
	"reflect"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/kube"
)

// present stands for the moment of the paste until that is known. An age is
// read as a time before it, far from any date that a cluster has written.
var present = time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)

func relative(t time.Time) bool { return t.Year() > 2120 }

const (
	span     = `(?:\d{1,5}[ydhms]){1,3}`
	someTime = `(?:` + span + `|<unknown>|<invalid>)`
)

var units = map[byte]time.Duration{'s': time.Second, 'm': time.Minute, 'h': time.Hour, 'd': 24 * time.Hour, 'y': 365 * 24 * time.Hour}

// parseSpan reads a duration as kubectl prints it: "2d10h".
func parseSpan(text string) (total time.Duration, ok bool) {
	for text != "" {
		digits := strings.IndexFunc(text, func(r rune) bool { return r < '0' || r > '9' })
		if digits <= 0 || units[text[digits]] == 0 {
			return 0, false
		}
		n, err := strconv.Atoi(text[:digits])
		if err != nil || float64(n)*units[text[digits]].Hours() > 20*365*24 {
			return 0, false
		}
		total, text, ok = total+time.Duration(n)*units[text[digits]], text[digits+1:], true
	}
	return total, ok && total < 50*units['y']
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

var timeType = reflect.TypeFor[time.Time]()

// eachTime visits every time in an object that is set.
func eachTime(object kube.Object, visit func(*time.Time)) {
	walkTimes(reflect.ValueOf(object), visit)
}

func walkTimes(v reflect.Value, visit func(*time.Time)) {
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			walkTimes(v.Elem(), visit)
		}
	case reflect.Slice:
		for i := 0; i < v.Len() && v.Type().Elem().Kind() == reflect.Struct; i++ {
			walkTimes(v.Index(i), visit)
		}
	case reflect.Struct:
		if v.Type() == timeType {
			if t := v.Addr().Interface().(*time.Time); !t.IsZero() {
				visit(t)
			}
			return
		}
		for i := range v.NumField() {
			if field := v.Field(i); field.CanSet() {
				walkTimes(field, visit)
			}
		}
	}
}

// window is the span in which a text was copied. An age is rounded down, so it tells that only roughly.
type window struct{ from, until time.Time }

func (w window) known() bool { return !w.from.IsZero() }

// and narrows the window by another. Where the two disagree, the later holds.
func (w window) and(other window) window {
	w.from = kube.Newest(w.from, other.from)
	w.until = kube.Newest(w.from, kube.Oldest(w.until, other.until))
	return w
}

// nearest returns the time within the window that is closest to t.
func (w window) nearest(t time.Time) time.Time {
	return kube.Newest(w.from, kube.Oldest(t, w.until))
}

// anchor places a paste by one instant that it gives both as a date and as an age, in either order.
func anchor(dated, aged time.Time) window {
	if relative(dated) {
		dated, aged = aged, dated
	}
	if dated.IsZero() || relative(dated) || !relative(aged) {
		return window{}
	}
	age := present.Sub(aged)
	return window{dated.Add(age), dated.Add(age + rounding(age))}
}

// rounding is the step in which kubectl prints an age of that size.
func rounding(age time.Duration) time.Duration {
	switch {
	case age < 10*time.Minute:
		return time.Second
	case age < 8*time.Hour:
		return time.Minute
	case age < 8*units['d']:
		return time.Hour
	}
	return units['d']
}
