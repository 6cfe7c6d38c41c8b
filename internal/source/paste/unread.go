package paste

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

const (
	// plainTrouble are the states that only Kubernetes has a word for.
	plainTrouble = `CrashLoopBackOff|ImagePullBackOff|ErrImage\w+|InvalidImageName|(?:Create|Run)Container\w*Error|ContainerCreating|` +
		`ContainerCannotRun|ContainerStatusUnknown|OOMKilled|Evicted|NotReady|Unschedulable|Init:\w[\w/]*`
	anyTrouble = plainTrouble + `|Pending|Terminating|Error|Failed|Unknown`
)

var (
	// troubledCell is such a state after a count of containers, or in a column of its own.
	troubledCell = pattern(`(?i:\b\d+ ?/ ?\d+\W+(?:` + anyTrouble + `)\b)|\b0/\d+\W+Running\b|` +
		`\S(?:  +|[|,;]"?| \| )(?:` + plainTrouble + `)(?:  |"?[|,;]\S| \||$)`)
	troubledField = pattern(`^(?:- )?"?(?:[Rr]eason|[Ss]tatus|[Ss]tate)"?: +"?(?:` + plainTrouble + `)"?,?$`)
	warningCells  = pattern(`\b` + corev1.EventTypeWarning + `[ |,;"]+([A-Z]\w+)[ |,;"]`)
	// stateCell is a count of containers or replicas, or a status between two columns.
	stateCell = pattern(`(?:^|\s)\d+/\d+(?:\s|$)|\S  +[A-Z][a-z][\w:/,]*  +\S`)
)

// showsTrouble is true of a line that has the form of kubectl's output, and a failing state in it.
func showsTrouble(text string) bool {
	text = text[:min(len(text), 400)]
	if strings.Contains(text, corev1.EventTypeWarning) {
		if m := warningCells().FindStringSubmatch(text); m != nil && isComponentReason(m[1]) {
			return true
		}
	}
	return troubledCell().MatchString(text) || troubledField().MatchString(text) || isFailingLooseRow(text)
}

const asUnreadRow = "a row that could not be read"

// unreadable notes a line that nothing could be made of, although it may show something stuck. A table goes on after such a row.
func (s *scanner) unreadable(l line) string {
	isRow := s.isRow(l)
	mayShowTrouble := isRow || (!logPrefix().MatchString(l.Text) && showsTrouble(l.Text))
	if !mayShowTrouble || isSentence(l.Text) {
		return ""
	}
	s.noteUnread(l.First, l.Last)
	if !isRow {
		return ""
	}
	s.markCut()
	return asUnreadRow
}

// noteUnread lists those lines, with any that they touch.
func (s *scanner) noteUnread(first, last int) {
	for len(s.unread) > 0 {
		previous := s.unread[len(s.unread)-1]
		if previous.File != s.file || previous.Last+1 < first {
			break
		}
		first, last = min(first, previous.First), max(last, previous.Last)
		s.unread = s.unread[:len(s.unread)-1]
	}
	s.unread = append(s.unread, Span{File: s.file, First: first, Last: last})
}

// isRow is true of a line that stands in a table and has cells, or a placeholder for a name.
func (s *scanner) isRow(l line) bool {
	if s.table == nil || s.lines[s.at-1].Blank() {
		return false
	}
	name, _, hasCells := strings.Cut(l.Text, "  ")
	if hasCells && redactedWord().MatchString(name) && name != "<none>" {
		return true
	}
	return snapshot.ResourceFor("", s.table.kind) != nil && stateCell().MatchString(l.Text)
}

// isSentence is true of prose that is not set in columns.
func isSentence(text string) bool { return isProse(text) && strings.Count(text, "  ") < 2 }

// reportUnread lists those lines, so that finding nothing proves nothing.
func (r *Reader) reportUnread(builder *snapshot.Builder) {
	const most, why = 10, "it looks like output of kubectl, and could not be read"
	for _, span := range r.unread[:min(len(r.unread), most)] {
		where := fmt.Sprintf("%s:%d", span.File, span.First)
		if span.Last > span.First {
			where += fmt.Sprintf("-%d", span.Last)
		}
		builder.Damaged(where, why)
	}
	if more := len(r.unread) - most; more > 0 {
		builder.Damaged(fmt.Sprintf("%d more places", more), why)
	}
}

// reportStateless lists the pods whose descriptions break off before their state, and those whose rows show only that they are not ready.
func (j *joiner) reportStateless() {
	for _, r := range j.byKind["Pod"] {
		pod := r.object.(*corev1.Pod)
		if pod.Status.Phase != "" || len(r.events) > 0 {
			continue
		}
		isUnreadyRow := r.form == tableRow && kube.PodCondition(pod, corev1.PodReady).Status == corev1.ConditionFalse
		if r.form == describeOutput || isUnreadyRow {
			j.builder.Damaged(r.String(), "it shows a pod, and not its state")
		}
	}
}
