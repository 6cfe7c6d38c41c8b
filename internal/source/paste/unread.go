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
	return troubledCell().MatchString(text) || troubledField().MatchString(text)
}

const asUnreadRow = "a row that could not be read"

// unreadable notes a line that nothing could be made of, although it may show something stuck. A table goes on after such a row.
func (s *scanner) unreadable(l line) string {
	isRow := s.isRow(l)
	mayShowTrouble := isRow || (!logPrefix().MatchString(l.Text) && showsTrouble(l.Text))
	if !mayShowTrouble || isSentence(l.Text) {
		return ""
	}
	s.noteUnreadLine(l)
	if !isRow {
		return ""
	}
	s.markCut()
	return asUnreadRow
}

func (s *scanner) noteUnreadLine(l line) {
	if n := len(s.unread); n > 0 {
		if last := &s.unread[n-1]; last.File == s.file && last.Last+1 >= l.First {
			last.Last = l.Last
			return
		}
	}
	s.unread = append(s.unread, Span{File: s.file, First: l.First, Last: l.Last})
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
	for _, at := range r.forbidden {
		builder.Damaged(at.String(), "kubectl was not allowed to read those objects (Forbidden)")
	}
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
