package paste

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
)

// tokens takes words off the front of a line.
type tokens struct{ rest string }

func (t *tokens) peek() string {
	word, _, _ := strings.Cut(t.rest, " ")
	return word
}

func (t *tokens) skip(n int) { t.rest = strings.TrimLeft(t.rest[n:], " ") }

func (t *tokens) next() string {
	word := t.peek()
	t.skip(len(word))
	return word
}

// take consumes what the expression matches at the front, and returns its groups.
func (t *tokens) take(expression lazyRegexp) []string {
	m := expression().FindStringSubmatch(t.rest)
	if m != nil {
		t.skip(len(m[0]))
	}
	return m
}

var (
	ageCell = pattern(`^(` + someTime + `|\d{4}-\d\d-\d\d(?:T[\d:]+Z| [\d:]+ [+-]\d{4} \w+))(?: ago)?` +
		`(?: +\(x(\d+) over ?(` + someTime + `)?\))?(?: |$)`)
	lostAge    = pattern(`^\(x(\d+) over ?(` + someTime + `)?\) `)
	countCell  = pattern(`^(\d+) `)
	objectCell = pattern(`^([A-Za-z][\w.]*)/([a-z0-9][\w.:-]*|` + redactedText + `)(?: |$)`)
	// redactedCell is a namespace, an object or a source that was blanked out.
	redactedCell    = pattern(`^((?:` + redactedText + `)(?:/\S+)?)(?: |$)`)
	fieldPathCell   = pattern(`^(spec\.\w+\{[\w-]+\}|implicitly required container POD) `)
	fieldPathPrefix = pattern(`^(spec\.\w+\{[\w-]+\}): `)
	// sourceWithHost is "kubelet, node-a" or "{kubelet node-a}".
	sourceWithHost = pattern(`^\{?(kubelet|kube-proxy|[a-z]+(?:-[a-z]+)+)(?:, | )([\w.-]*|` + redactedText + `)\}? {2,}|` +
		`^\{(\S+) ([\w.-]*)\} |^([a-z][\w./-]*), ([\w.-]+) `)
	// plainSource is any word with a column to itself, or a word that looks like a component.
	plainSource = pattern(`^([A-Za-z][\w./-]*)(?: {2,}|$)|` +
		`^(kubelet|karpenter|multus|volcano|yunikorn|kueue|descheduler|scheduler|controllermanager|[a-z][a-z0-9]*(?:[-./_]\w+)+) [^"]`)
	reasonWord = pattern(`^[A-Z][A-Za-z]+(?:[a-z][\w./-]*)?$`)
	wideTail   = pattern(` +(` + someTime + `) +(\d+) +[\w.:-]+\.[0-9a-f]{12,16}$`)
	eventName  = pattern(`\.[0-9a-f]{12,16}$`)
)

// parseEvent reads a row of any of the event tables that kubectl has had. Their
// columns are told by what they hold, since alignment seldom survives a paste.
func parseEvent(text string) (*corev1.Event, bool) {
	const reach = 400
	if start := head(text, reach); !strings.Contains(start, "Warning ") && !strings.Contains(start, "Normal ") {
		return nil, false
	}
	e, t := &corev1.Event{}, &tokens{text}
	if !takeUpToType(e, t) {
		return nil, false
	}
	e.Type = t.next()
	e.Reason = t.next()
	if !reasonWord().MatchString(e.Reason) {
		return nil, false
	}
	takeUpToMessage(e, t)
	// With no other column, only a known reason tells a row from a sentence.
	hasColumns := !e.LastTimestamp.IsZero() || e.Source.Component != "" || e.InvolvedObject.Name != ""
	if strings.HasPrefix(text, e.Type) && !hasColumns && !isComponentReason(e.Reason) {
		return nil, false
	}
	// -o wide has three columns after the message.
	if m := wideTail().FindStringSubmatch(t.rest[max(0, len(t.rest)-reach):]); m != nil {
		t.rest = strings.TrimSuffix(t.rest, m[0])
		e.FirstTimestamp = ago(m[1])
		e.Count = number(m[2])
	}
	// Since 1.35 describe puts the container before the message.
	if m := t.take(fieldPathPrefix); m != nil {
		e.InvolvedObject.FieldPath = m[1]
	}
	e.Message = t.rest
	return e, true
}

// takeAge, like the other take functions, is true if the next cell is of its form. It then moves that into the event.
func takeAge(e *corev1.Event, t *tokens) bool {
	if m := t.take(ageCell); m != nil {
		// Old tables have two ages, in either order.
		seen := ago(m[1])
		e.FirstTimestamp = metav1.NewTime(kube.Oldest(e.FirstTimestamp.Time, seen.Time, ago(m[3]).Time))
		e.LastTimestamp = metav1.NewTime(kube.Newest(e.LastTimestamp.Time, seen.Time))
		e.Count = max(e.Count, number(m[2]))
		return true
	}
	if m := t.take(lostAge); m != nil {
		e.Count = number(m[1])
		e.FirstTimestamp = ago(m[2])
		return true
	}
	return false
}

func takeCount(e *corev1.Event, t *tokens) bool {
	m := t.take(countCell)
	if m != nil {
		e.Count = number(m[1])
	}
	return m != nil
}

func takeSourceWithHost(e *corev1.Event, t *tokens) bool {
	m := t.take(sourceWithHost)
	if m != nil {
		e.Source = corev1.EventSource{Component: m[1] + m[3] + m[5], Host: m[2] + m[4] + m[6]}
	}
	return m != nil
}

func takeFieldPath(e *corev1.Event, t *tokens) bool {
	m := t.take(fieldPathCell)
	if m != nil && strings.HasPrefix(m[1], "spec.") {
		e.InvolvedObject.FieldPath = m[1]
	}
	return m != nil
}

func takeObject(e *corev1.Event, t *tokens) bool {
	m := objectCell().FindStringSubmatch(t.rest)
	if m == nil {
		return false
	}
	// A provisioner's name has a slash too, but a kind has no dots unless it is one of ours.
	word, kind := m[1], kindCalled(m[1])
	hasOwnColumn := strings.HasPrefix(t.rest[len(m[0]):], " ")
	mayBeSource := strings.Contains(word, ".") || (strings.Contains(word, "_") && !hasOwnColumn)
	if kind == "" && mayBeSource {
		return false
	}
	if addOn := snapshot.AddOnCalled(word); addOn != nil {
		kind = addOn.Name
	}
	e.InvolvedObject.Kind = cmp.Or(kind, word)
	e.InvolvedObject.Name = m[2]
	t.skip(len(m[0]))
	return true
}

func takeKind(e *corev1.Event, t *tokens) bool {
	if e.InvolvedObject.Kind != "" || !isBuiltIn(t.peek()) {
		return false
	}
	e.InvolvedObject.Kind = t.next()
	return true
}

// takeUpToType reads the columns up to Normal or Warning. It is false if they are not those of an event.
func takeUpToType(e *corev1.Event, t *tokens) bool {
	const maxColumns = 10
	var names []string
	afterAge := false
	for range maxColumns {
		if word := t.peek(); word == corev1.EventTypeNormal || word == corev1.EventTypeWarning {
			// Old tables have the name and the kind in columns of their own.
			if about := &e.InvolvedObject; about.Kind != "" && about.Name == "" && len(names) > 0 {
				about.Name = eventName().ReplaceAllString(names[0], "")
			}
			return afterAge || len(names) == 0
		}
		if takeAge(e, t) {
			afterAge = true
			continue
		}
		if takeKnownCell(e, t, afterAge) {
			continue
		}
		switch name := takeName(t); {
		case name == "":
			return false
		case !afterAge && e.Namespace == "":
			e.Namespace = name
		default:
			names = append(names, name)
		}
	}
	return false
}

func takeKnownCell(e *corev1.Event, t *tokens, afterAge bool) bool {
	if !afterAge {
		return takeFieldPath(e, t) || takeObject(e, t)
	}
	return takeCount(e, t) || takeFieldPath(e, t) || takeSourceWithHost(e, t) || takeKind(e, t) || takeObject(e, t)
}

// takeName returns a name or a placeholder for one, or nothing.
func takeName(t *tokens) string {
	if objectName().MatchString(t.peek()) {
		return t.next()
	}
	if m := t.take(redactedCell); m != nil && len(m[1]) >= 3 {
		return m[1]
	}
	return ""
}

// takeRedactedColumn returns an object or a source that was blanked out whole, and so would pass for the start of the message.
func takeRedactedColumn(t *tokens) string {
	m := redactedCell().FindStringSubmatch(head(t.rest, 100))
	if m == nil || !strings.HasPrefix(t.rest[len(m[1]):], "  ") || !isRedacted(m[1]) {
		return ""
	}
	t.skip(len(m[1]))
	return m[1]
}

// takeUpToMessage reads the columns between the reason and the message.
func takeUpToMessage(e *corev1.Event, t *tokens) {
	// A list of events has the age first, and a description has it here.
	isList := !e.LastTimestamp.IsZero()
	if !isList {
		takeAge(e, t)
	}
	about := &e.InvolvedObject
	tookObject := false
	if about.Kind == "" {
		tookObject = takeObject(e, t) || (isList && takeKind(e, t))
	}
	if cell := takeRedactedColumn(t); cell != "" {
		// In a list that column is the object, and in a description the source.
		if kind := message.InvolvedKind(e.Reason); isList && about.Name == "" && kind != "" {
			about.Kind = kind
			about.Name = cell
		}
		return
	}
	takeFieldPath(e, t)
	if e.Source.Component == "" && !takeSourceWithHost(e, t) {
		takePlainSource(e, t, tookObject)
	}
}

// takePlainSource is wary after an object, because the usual list of events has no source.
func takePlainSource(e *corev1.Event, t *tokens, afterObject bool) {
	m := plainSource().FindStringSubmatch(t.rest)
	if m == nil {
		return
	}
	hasOwnColumn := m[1] != "" && len(m[0]) < len(t.rest)
	isWellKnown := m[2] == "kubelet" || strings.HasSuffix(m[2], "-scheduler") || strings.HasSuffix(m[2], "-controller")
	if hasOwnColumn || isWellKnown || (m[2] != "" && !afterObject) {
		e.Source.Component = t.next()
	}
}

func isEventRow(text string) bool {
	_, ok := parseEvent(text)
	return ok
}
