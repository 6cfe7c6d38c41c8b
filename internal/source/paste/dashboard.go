package paste

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
)

var dashboardTitles = setOf(`MESSAGE, TYPE, REASON, OBJECT, INVOLVED OBJECT, NAME, NAMESPACE, KIND, COUNT, SOURCE, SUB-OBJECT,
	FIRST SEEN, LAST SEEN, AGE, TIME, UPDATED`)

// dashboardHeader returns the columns of a list of events that was copied from a web page, where the message is not the last.
func dashboardHeader(text string) []string {
	if len(text) > 200 || !strings.Contains(strings.ToUpper(text), "MESSAGE  ") {
		return nil
	}
	columns := columnGap().Split(strings.ToUpper(text), -1)
	if len(columns) < 3 || slices.ContainsFunc(columns, func(c string) bool { return !dashboardTitles[c] }) {
		return nil
	}
	return columns
}

// readDashboard reads the header and the rows of such a list.
func (s *scanner) readDashboard(l line) string {
	if columns := dashboardHeader(l.Text); columns != nil {
		s.closeAll()
		s.dashboardColumns = columns
		return asEvents
	}
	if s.dashboardColumns == nil {
		return ""
	}
	row := splitAtGaps(s.dashboardColumns, l.Text)
	if row == nil {
		s.dashboardColumns = nil
		return ""
	}
	if row["REASON"] == "" {
		said, _ := message.Recognise(row["MESSAGE"])
		row["REASON"] = cmp.Or(said.Reason, "Event")
	}
	return s.readEventCells(l, row)
}

// readEventCells reads an event from a table whose columns may be in any order.
func (s *scanner) readEventCells(l line, row cells) string {
	if row["REASON"] == "" {
		return ""
	}
	e := &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: row["NAMESPACE"]},
		InvolvedObject: involvedObject(row),
		Type:           row["TYPE"],
		Reason:         row["REASON"],
		Message:        row["MESSAGE"],
		Count:          number(row["COUNT"]),
		FirstTimestamp: ago(row["FIRST SEEN"]),
	}
	for _, column := range []string{"TIME", "LAST SEEN", "LASTSEEN", "AGE", "UPDATED"} {
		e.LastTimestamp.Time = kube.Newest(e.LastTimestamp.Time, ago(row[column]).Time)
	}
	at := s.place()
	if s.dashboardColumns == nil {
		e.Message = s.withContinuations(e.Message, l)
	}
	s.addEvent(&event{Event: e, place: at, namesObject: e.InvolvedObject.Name != ""})
	return asEvents
}

// involvedObject reads "pod/web", "Pod: web", or the name of the object or of its event.
func involvedObject(row cells) corev1.ObjectReference {
	cell := cmp.Or(row["OBJECT"]+row["INVOLVED OBJECT"], row["NAME"]+row["POD"])
	if kind, name, qualified := strings.Cut(strings.Replace(cell, ": ", "/", 1), "/"); qualified {
		return corev1.ObjectReference{Kind: kindCalled(kind), Name: name}
	}
	kind := cmp.Or(row["KIND"], message.InvolvedKind(row["REASON"]))
	return corev1.ObjectReference{Kind: kindCalled(kind), Name: eventName().ReplaceAllString(cell, "")}
}
