package paste

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

var dashboardTitles = setOf("MESSAGE, TYPE, REASON, OBJECT, INVOLVED OBJECT, NAME, NAMESPACE, KIND, COUNT, SOURCE, SUB-OBJECT, FIRST SEEN, LAST SEEN, AGE, TIME, UPDATED")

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
	if row := splitAtGaps(s.dashboardColumns, l.Text); row != nil {
		if row["OBJECT"] += row["INVOLVED OBJECT"]; row["REASON"] == "" {
			said, _ := message.Recognise(row["MESSAGE"])
			row["REASON"] = phrase.Or(said.Reason, "Event")
		}
		return s.readEventCells(l, row)
	}
	s.dashboardColumns = nil
	return ""
}

// readEventCells reads an event whose columns were chosen.
func (s *scanner) readEventCells(l line, row cells) string {
	if row["REASON"] == "" {
		return ""
	}
	e := &event{place: s.place(), Event: &corev1.Event{Reason: row["REASON"], Type: row["TYPE"], Count: number(row["COUNT"]), FirstTimestamp: ago(row["FIRST SEEN"])}}
	for _, column := range []string{"TIME", "LAST SEEN", "LASTSEEN", "AGE", "UPDATED"} {
		e.LastTimestamp = metav1.NewTime(kube.Newest(e.LastTimestamp.Time, ago(row[column]).Time))
	}
	kind, name, qualified := strings.Cut(strings.Replace(phrase.Or(row["OBJECT"], row["NAME"]+row["POD"]), ": ", "/", 1), "/")
	if !qualified {
		kind, name = phrase.Or(row["KIND"], message.InvolvedKind(e.Reason)), eventName().ReplaceAllString(kind, "")
	}
	e.Namespace, e.InvolvedObject.Kind, e.InvolvedObject.Name, e.namesObject = row["NAMESPACE"], kindCalled(kind), name, name != ""
	if e.Message = row["MESSAGE"]; s.dashboardColumns == nil {
		e.Message = s.withContinuations(e.Message, l)
	}
	s.addEvent(e)
	return asEvents
}
