package paste

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// tokens takes words off the front of a line.
type tokens struct{ rest string }

func (t *tokens) peek() string {
	word, _, _ := strings.Cut(t.rest, " ")
	return word
}

func (t *tokens) next() string {
	word := t.peek()
	t.rest = strings.TrimLeft(t.rest[len(word):], " ")
	return word
}

// take consumes what the expression matches at the front, and returns its groups.
func (t *tokens) take(expression lazyRegexp) []string {
	m := expression().FindStringSubmatch(t.rest)
	if m != nil {
		t.rest = strings.TrimLeft(t.rest[len(m[0]):], " ")
	}
	return m
}

var (
	ageCell    = pattern(`^(` + someTime + `|\d{4}-\d\d-\d\d(?:T[\d:]+Z| [\d:]+ [+-]\d{4} \w+))(?: ago)?(?: +\(x(\d+) over ?(` + someTime + `)?\))?(?: |$)`)
	lostAge    = pattern(`^\(x(\d+) over ?(` + someTime + `)?\) `)
	countCell  = pattern(`^(\d+) `)
	objectCell = pattern(`^([A-Za-z][\w.]*)/([a-z0-9][\w.:-]*|` + redactedText + `)(?: |$)`)
	// redactedCell is a namespace, an object or a source that was blanked out.
	redactedCell = pattern(`^((?:` + redactedText + `)(?:/\S+)?)(?: |$)`)
	partCell     = pattern(`^(spec\.\w+\{[\w-]+\}|implicitly required container POD) `)
	partPrefix   = pattern(`^(spec\.\w+\{[\w-]+\}): `)
	hostedFrom   = pattern(`^\{?(kubelet|kube-proxy|[a-z]+(?:-[a-z]+)+)(?:, | )([\w.-]*|` + redactedText + `)\}? {2,}|^\{(\S+) ([\w.-]*)\} |^([a-z][\w./-]*), ([\w.-]+) `)
	plainFrom    = pattern(`^([A-Za-z][\w./-]*)(?: {2,}|$)|^(kubelet|karpenter|multus|volcano|yunikorn|kueue|descheduler|scheduler|controllermanager|[a-z][a-z0-9]*(?:[-./_]\w+)+) [^"]`)
	reasonWord   = pattern(`^[A-Z][A-Za-z]+(?:[a-z][\w./-]*)?$`)
	wideTail     = pattern(` +(` + someTime + `) +(\d+) +[\w.:-]+\.[0-9a-f]{12,16}$`)
	eventName    = pattern(`\.[0-9a-f]{12,16}$`)
)

// parseEvent reads a row of any of the event tables that kubectl has had. Their
// columns are told by what they hold, since alignment seldom survives a paste.
func parseEvent(text string) (*corev1.Event, bool) {
	head := text[:min(len(text), 400)]
	if !strings.Contains(head, "Warning ") && !strings.Contains(head, "Normal ") {
		return nil, false
	}
	e, t := &corev1.Event{}, &tokens{text}
	if !beforeType(e, t) {
		return nil, false
	}
	if e.Type, e.Reason = t.next(), t.next(); !reasonWord().MatchString(e.Reason) {
		return nil, false
	}
	// With nothing before its type and nothing but a message after its reason, only a known reason tells a row from a sentence.
	bare := strings.HasPrefix(text, e.Type)
	afterReason(e, t)
	if bare && e.LastTimestamp.IsZero() && e.Source.Component == "" && e.InvolvedObject.Name == "" && message.InvolvedKind(e.Reason) == "" && e.Reason != "FailedCreate" {
		return nil, false
	}
	if m := wideTail().FindStringSubmatch(t.rest[max(0, len(t.rest)-400):]); m != nil {
		t.rest = strings.TrimSuffix(t.rest, m[0])
		e.FirstTimestamp, e.Count = ago(m[1]), number(m[2])
	}
	// Since 1.35 describe puts the container before the message.
	if m := t.take(partPrefix); m != nil {
		e.InvolvedObject.FieldPath = m[1]
	}
	e.Message = t.rest
	return e, true
}

func takeAge(e *corev1.Event, t *tokens) bool {
	m := t.take(ageCell)
	if m == nil {
		if m = t.take(lostAge); m != nil {
			e.Count, e.FirstTimestamp = number(m[1]), ago(m[2])
		}
		return m != nil
	}
	// Old tables have two ages, in either order.
	seen := ago(m[1])
	e.FirstTimestamp = metav1.NewTime(kube.Oldest(e.FirstTimestamp.Time, seen.Time, ago(m[3]).Time))
	e.LastTimestamp = metav1.NewTime(kube.Newest(e.LastTimestamp.Time, seen.Time))
	e.Count = max(e.Count, number(m[2]))
	return true
}

func takeHostedFrom(e *corev1.Event, t *tokens) bool {
	m := t.take(hostedFrom)
	if m != nil {
		e.Source.Component, e.Source.Host = m[1]+m[3]+m[5], m[2]+m[4]+m[6]
	}
	return m != nil
}

func takePart(e *corev1.Event, t *tokens) bool {
	m := t.take(partCell)
	if m != nil && strings.HasPrefix(m[1], "spec.") {
		e.InvolvedObject.FieldPath = m[1]
	}
	return m != nil
}

func takeObject(e *corev1.Event, t *tokens) bool {
	before := t.rest
	m := t.take(objectCell)
	if m == nil {
		return false
	}
	// A provisioner's name has a slash too, but a kind has no dots unless it is one of ours.
	if kind := kindCalled(m[1]); kind != "" || (!strings.Contains(m[1], ".") && strings.HasPrefix(before[len(m[0]):], " ")) || !strings.ContainsAny(m[1], "._") {
		e.InvolvedObject.Kind, e.InvolvedObject.Name = phrase.Or(kind, m[1]), m[2]
		if r := snapshot.AddOnCalled(m[1]); r != nil {
			e.InvolvedObject.Kind = r.Name
		}
		return true
	}
	t.rest = before
	return false
}

func takeKind(e *corev1.Event, t *tokens) bool {
	word := t.peek()
	if e.InvolvedObject.Kind != "" || snapshot.ResourceFor("", word) == nil {
		return false
	}
	e.InvolvedObject.Kind = t.next()
	return true
}

// beforeType reads the columns up to Normal or Warning. It is false if they are not those of an event.
func beforeType(e *corev1.Event, t *tokens) bool {
	var words []string
	aged := false
	for range 10 {
		switch word := t.peek(); {
		case word == "Normal" || word == "Warning":
			if e.InvolvedObject.Kind != "" && e.InvolvedObject.Name == "" && len(words) > 0 {
				e.InvolvedObject.Name = eventName().ReplaceAllString(words[0], "")
			}
			return aged || len(words) == 0
		case takeAge(e, t):
			aged = true
		case aged && t.take(countCell) != nil:
			e.Count = number(word)
		case takePart(e, t), aged && takeHostedFrom(e, t), aged && takeKind(e, t), takeObject(e, t):
		case !objectName().MatchString(word):
			m := t.take(redactedCell)
			if m == nil || len(m[1]) < 3 {
				return false
			}
			if !aged && e.Namespace == "" {
				e.Namespace = m[1]
			} else {
				words = append(words, m[1])
			}
		case !aged && e.Namespace == "":
			e.Namespace = t.next()
		default:
			words = append(words, t.next())
		}
	}
	return false
}

// takeRedactedColumn returns an object or a source that was blanked out whole, and so would pass for the start of the message.
func takeRedactedColumn(t *tokens) string {
	m := redactedCell().FindStringSubmatch(t.rest[:min(len(t.rest), 100)])
	if m == nil || !strings.HasPrefix(t.rest[len(m[1]):], "  ") || !isRedacted(m[1]) {
		return ""
	}
	t.rest = strings.TrimLeft(t.rest[len(m[1]):], " ")
	return m[1]
}

func afterReason(e *corev1.Event, t *tokens) {
	agedBefore := !e.LastTimestamp.IsZero()
	if !agedBefore {
		takeAge(e, t)
	}
	listed := e.InvolvedObject.Kind == "" && (takeObject(e, t) || (agedBefore && takeKind(e, t)))
	if cell := takeRedactedColumn(t); cell != "" {
		// In a list of events that column is the object, and in a description the source.
		if about := &e.InvolvedObject; agedBefore && about.Name == "" && message.InvolvedKind(e.Reason) != "" {
			about.Kind, about.Name = message.InvolvedKind(e.Reason), cell
		}
		return
	}
	takePart(e, t)
	if e.Source.Component != "" || takeHostedFrom(e, t) {
		return
	}
	// The usual list of events has no source, so there a first word counts as one only if it has a column to itself.
	before := t.rest
	if m := t.take(plainFrom); m != nil && m[1] != "" && t.rest != "" {
		e.Source.Component = m[1]
	} else if t.rest = before; m != nil && m[2] != "" && (!listed || m[2] == "kubelet" || strings.HasSuffix(m[2], "-scheduler") || strings.HasSuffix(m[2], "-controller")) {
		e.Source.Component = t.next()
	}
}

func isEventRow(text string) bool {
	_, ok := parseEvent(text)
	return ok
}
