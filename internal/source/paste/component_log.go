package paste

import (
	"encoding/json"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/source/audit"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

var (
	fullStamp = pattern(`(\d{4})[-/](\d\d)[-/](\d\d)[ T](\d\d:\d\d:\d\d)`)
	klogStamp = pattern(`[IWEF](\d\d)(\d\d) (\d\d:\d\d:\d\d)`)
	journal   = pattern(`^([A-Z][a-z]{2} +\d+ \d\d:\d\d:\d\d)\S* (\S+) [\w.-]+\[\d+\]`)
)

// stampOf reads the time of a log line, and the host if it is from a journal. Many logs give no year,
// so all are put in one leap year.
func stampOf(l line) (at time.Time, host string) {
	start := head(l.Text, 160)
	if m := journal().FindStringSubmatch(start); m != nil {
		at, _ = time.Parse(time.Stamp, m[1])
		return at.AddDate(2020, 0, 0), m[2]
	}
	if m := klogStamp().FindStringSubmatch(start); m != nil {
		at, _ = time.Parse(time.DateTime, "2020-"+m[1]+"-"+m[2]+" "+m[3])
	} else if m := fullStamp().FindStringSubmatch(start); m != nil {
		at, _ = time.Parse(time.DateTime, "2020-"+m[2]+"-"+m[3]+" "+m[4])
	} else if !l.Stamp.IsZero() {
		at = l.Stamp.AddDate(2020-l.Stamp.Year(), 0, 0)
	}
	return at, ""
}

// loggedEvent is an event whose time is that of a log, in an unknown zone.
type loggedEvent struct {
	*event
	at time.Time
}

// dateLoggedEvents takes the newest line of a text's logs for the present.
func (s *scanner) dateLoggedEvents() {
	var newest time.Time
	for _, e := range s.logged {
		newest = kube.Newest(newest, e.at)
	}
	for _, e := range s.logged {
		e.LastTimestamp = metav1.NewTime(present.Add(e.at.Sub(newest)))
		e.FirstTimestamp = e.LastTimestamp
	}
}

// logRecord is the fields of a JSON log line that carry its words.
type logRecord struct {
	Msg, Message, Error, Err, Log string
}

// unfold puts the words of a JSON log line in front of the line, as a text log would have them.
func unfold(text string) string {
	var record logRecord
	if !strings.HasPrefix(text, `{"`) || json.Unmarshal([]byte(text), &record) != nil {
		return text
	}
	words := record.Msg + record.Message + record.Log
	if failure := record.Error + record.Err; failure != "" {
		words += ", " + failure
	}
	if pod := message.Subject("Failed", text); pod.Name != "" {
		words += ` pod="` + pod.Namespace + "/" + pod.Name + `" {"pod":"` + pod.Namespace + "/" + pod.Name + `"}`
	}
	return phrase.Or(strings.TrimSpace(words), text)
}

// readAuditEntry reads an entry of an audit log: on a line, after whatever a log service puts first, or indented over several.
func (s *scanner) readAuditEntry(l line) string {
	end := s.at + 1
	entry := l.Text[max(0, strings.IndexByte(l.Text, '{')):]
	if opensBlock := l.Text == "{" || l.Text == "["; opensBlock && s.at >= s.noAuditBefore {
		end = s.endOfJSON(s.at)
		entry = string(joinLines(s.lines[s.at:end]))
		s.noAuditBefore = end
	} else if strings.Contains(entry, `""requestURI""`) {
		// A cell of a CSV file.
		entry = strings.ReplaceAll(entry[:strings.LastIndexByte(entry, '}')+1], `""`, `"`)
	}
	if !audit.Mentions([]byte(entry)) || !s.Audit.Take([]byte(entry), s.place().String()) {
		return ""
	}
	s.closeAll()
	s.at = end - 1
	return asAudit
}
