package paste

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/source/audit"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

var (
	logPrefix = pattern(`^(?:\S+\.log:|\[pod/\S+\] )?(?:[IWEF]\d{4} \d\d:\d\d:\d\d|[A-Z][a-z]{2} [ \d]?\d \d\d:\d\d:\d\d|\[?\d{4}[-/]\d\d[-/]\d\d[ T]\d\d:\d\d:\d\d|\{"|time="|level=)`)
	fullStamp = pattern(`(\d{4})[-/](\d\d)[-/](\d\d)[ T](\d\d:\d\d:\d\d)`)
	klogStamp = pattern(`[IWEF](\d\d)(\d\d) (\d\d:\d\d:\d\d)`)
	journal   = pattern(`^([A-Z][a-z]{2} +\d+ \d\d:\d\d:\d\d)\S* (\S+) [\w.-]+\[\d+\]`)
	// lead is what may stand before a message without making it part of a sentence: a reason, a label, a field's name.
	lead = pattern(`^(?:[-*•] +|\d+\. +)?(?:(?:[\w./()\[\]"'-]+:|Warning|Normal|[A-Z][a-z]+[A-Z]\w+|` + someTime + `|kubelet|[a-z]+-(?:scheduler|controller)) +)*["'` + "`" + `]?$`)
)

// stampOf reads the time of a log line, and the host if it is from a journal. Many logs give no year.
func stampOf(l line) (at time.Time, host string) {
	head := l.Text[:min(len(l.Text), 160)]
	if m := journal().FindStringSubmatch(head); m != nil {
		at, _ = time.Parse(time.Stamp, m[1])
		return at.AddDate(2020, 0, 0), m[2]
	}
	if m := klogStamp().FindStringSubmatch(head); m != nil {
		at, _ = time.Parse(time.DateTime, "2020-"+m[1]+"-"+m[2]+" "+m[3])
	} else if m := fullStamp().FindStringSubmatch(head); m != nil {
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

// dateLogs takes the newest line of a text's logs for the present.
func (s *scanner) dateLogs() {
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

// audited reads an entry of an audit log: on a line, after whatever a log service puts first, or indented over several.
func (s *scanner) audited(l line) string {
	end, value := s.at+1, l.Text[max(0, strings.IndexByte(l.Text, '{')):]
	if (l.Text == "{" || l.Text == "[") && s.at >= s.noAuditBefore {
		end = s.endOfJSON()
		value, s.noAuditBefore = string(text(s.lines[s.at:end])), end
	} else if strings.Contains(value, `""requestURI""`) {
		// A cell of a CSV file.
		value = strings.ReplaceAll(value[:strings.LastIndexByte(value, '}')+1], `""`, `"`)
	}
	if !audit.Mentions([]byte(value)) || !s.Audit.Take([]byte(value), s.place().String()) {
		return ""
	}
	s.closeAll()
	s.at = end - 1
	return "an audit log"
}

// longestMessage is the most of one line that is looked at. The API server cuts an event's message far sooner.
const longestMessage = 16 << 10

// standalone reads a component's message in a log, in an error, or on a line of its own.
func (s *scanner) standalone(l line) string {
	if len(l.Text) < 16 {
		return ""
	}
	text := unfold(l.Text[:min(len(l.Text), longestMessage)])
	said, ok := message.Recognise(text)
	if !ok && strings.Contains(text, `" is forbidden:`) {
		// A refusal is known by its reason, which a wrap may have cut. The message is continued again below.
		first := s.at
		said, ok = message.Recognise(s.continued(text, l))
		s.at, said.Message = first, text[min(max(said.Start, 0), len(text)):]
	}
	inLog := logPrefix().MatchString(l.Text) || s.log != nil
	if !ok || (said.Reason == message.ContainerOutput && s.log != nil) {
		return ""
	}
	// The kubelet logs what it lacks, and on a later line which pod it has evicted for that.
	if said.Reason == message.Reclaiming {
		s.reclaiming = said.Message
		return "a component's log"
	} else if said.Reason == "Evicted" && inLog {
		said.Message = strings.TrimSpace(s.reclaiming + " " + said.Message)
	}
	e := &event{place: s.place(), messageOnly: true, Event: &corev1.Event{Type: corev1.EventTypeWarning, Reason: said.Reason, Message: said.Message}}
	e.InvolvedObject = corev1.ObjectReference{Kind: said.Kind, Name: said.Name}
	e.Namespace = said.Namespace
	if !inLog && !s.frame(e, l, text[:min(said.Start, len(text))]) {
		return ""
	}
	at, host := stampOf(l)
	if e.Source.Host = host; !at.IsZero() && inLog {
		s.logged = append(s.logged, loggedEvent{e, at})
	}
	if s.log != nil {
		s.log.Append(l.Literal())
		s.log.ofComponent = true
	}
	if said.Reason == message.Rejected {
		if strings.HasSuffix(e.Message, ":") {
			e.Message += s.paragraphs()
		}
		text += e.Message
		s.reject(e, text)
		return "a refusal"
	}
	s.addEvent(e)
	s.closeBlock()
	if inLog {
		return "a component's log"
	}
	return "a message"
}

// paragraphs takes the reasons that a policy engine lists below its denial.
func (s *scanner) paragraphs() (text string) {
	for i := s.at + 1; i < min(s.at+30, len(s.lines)); i++ {
		l := s.lines[i]
		if l.Fence || (!l.Blank() && (beginsRecord(l) || (l.Indent == 0 && isProse(l.Text)))) {
			break
		}
		if !l.Blank() {
			text, s.at = text+" "+l.Text, i
		}
	}
	return text
}

// frame finds where a message outside a log ends. It is false if the words are only part of a sentence.
func (s *scanner) frame(e *event, l line, before string) bool {
	if e.Reason == message.Eviction && isProse(l.Text) {
		return false
	}
	machine := e.Reason == message.Rejected || strings.Contains(before, "rror") || strings.Contains(before, "failed")
	// A cell of another tool's table has a wide gap before it.
	if (lead().MatchString(before) || strings.HasSuffix(before, "  ")) && !isProse(before) || (machine && !isProse(before)) {
		first := s.at
		if e.Message = s.continued(e.Message, l); e.Reason == message.Eviction {
			s.at, e.Message = first, l.Text
		}
		e.Message = strings.TrimSuffix(e.Message, closing(before))
		return true
	}
	e.quoted = true
	if quote := closing(before); quote != "" {
		if end := strings.LastIndex(e.Message, quote); end > 0 {
			e.Message = e.Message[:end]
		}
		return true
	}
	return strings.HasSuffix(strings.TrimSpace(before), ":")
}

// closing returns the quotation mark that the text leaves open.
func closing(before string) string {
	if n := len(before); n > 0 && strings.ContainsRune("\"'`", rune(before[n-1])) {
		return before[n-1:]
	}
	return ""
}

func (s *scanner) reject(e *event, text string) {
	about, c := &e.InvolvedObject, s.command
	about.Kind, e.Namespace, e.inCurrentNamespace = phrase.Or(kindCalled(about.Kind), about.Kind), phrase.Or(e.Namespace, c.namespace), inContext(c)
	switch file := message.Subject(e.Reason, text).Key; {
	case about.Name != "":
	case message.Subject(e.Reason, text).Name != "":
		subject := message.Subject(e.Reason, text)
		about.Kind, about.Name, e.Namespace = subject.Kind, subject.Name, phrase.Or(subject.Namespace, e.Namespace)
	case c.release != "":
		about.Kind, about.Name = "Release", c.release
	case file != "" && about.Kind == "":
		about.Kind, about.Name = "Manifest", file
	}
	// A table repeats, cut short, what the text has already said whole.
	if head, cut := strings.CutSuffix(e.Message, "..."); cut && slices.ContainsFunc(s.rejections[max(0, len(s.rejections)-20):], func(whole *event) bool {
		return len(whole.Message) > len(e.Message) && strings.HasPrefix(whole.Message, head)
	}) {
		return
	}
	s.rejections = append(s.rejections, e)
}
