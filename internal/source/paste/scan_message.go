package paste

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/kube/message"
)

const (
	shortestMessage = 16
	// longestMessage is the most of one line that is looked at. The API server cuts an event's message far sooner.
	longestMessage = 16 << 10
)

// readMessage reads a component's message in a log, in an error, or on a line of its own.
func (s *scanner) readMessage(l line) string {
	if len(l.Text) < shortestMessage {
		return ""
	}
	text := unfold(head(l.Text, longestMessage))
	said, ok := s.recognise(text, l)
	if !ok || (said.Reason == message.ContainerOutput && s.log != nil) {
		return ""
	}
	// The kubelet logs what it lacks, and on a later line which pod it has evicted for that.
	if said.Reason == message.Reclaiming {
		s.reclaiming = said.Message
		return asComponentLog
	}
	e := &event{place: s.place(), messageOnly: true, Event: &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: said.Namespace},
		InvolvedObject: corev1.ObjectReference{Kind: said.Kind, Name: said.Name},
		Type:           corev1.EventTypeWarning, Reason: said.Reason, Message: said.Message,
	}}
	as := asMessage
	if s.log != nil || logPrefix().MatchString(l.Text) {
		as = asComponentLog
		s.noteLogged(e, l)
	} else if !s.findEndOfMessage(e, l, head(text, said.Start)) {
		return ""
	}

	if said.Reason == message.Rejected {
		if strings.HasSuffix(e.Message, ":") {
			e.Message += s.takeDenialReasons()
		}
		s.addRejection(e, text+e.Message)
		return asRefusal
	}
	s.addEvent(e)
	s.closeEventBlock()
	return as
}

// recognise is message.Recognise, which also looks at the next lines for the reason of a refusal that a wrap has cut.
func (s *scanner) recognise(text string, l line) (message.Recognised, bool) {
	said, ok := message.Recognise(text)
	if ok || !strings.Contains(text, `" is forbidden:`) {
		return said, ok
	}
	first := s.at
	said, ok = message.Recognise(s.withContinuations(text, l))
	// The caller takes those lines again, if this is a message.
	s.at = first
	said.Message = text[min(max(said.Start, 0), len(text)):]
	return said, ok
}

// noteLogged gives an event what the log around its message says.
func (s *scanner) noteLogged(e *event, l line) {
	if e.Reason == "Evicted" {
		e.Message = strings.TrimSpace(s.reclaiming + " " + e.Message)
	}
	at, host := stampOf(l)
	e.Source.Host = host
	if !at.IsZero() {
		s.logged = append(s.logged, loggedEvent{e, at})
	}
	if s.log != nil {
		s.log.Append(l.Literal())
		s.log.ofComponent = true
	}
}

// messageLabel is what may stand before a message without making it part of a sentence: a reason, a label, a field's name.
var messageLabel = pattern(`^(?:[-*•] +|\d+\. +)?(?:(?:[\w./()\[\]"'-]+:|Warning|Normal|[A-Z][a-z]+[A-Z]\w+|` + someTime +
	`|kubelet|[a-z]+-(?:scheduler|controller)) +)*["'` + "`" + `]?$`)

// findEndOfMessage extends or cuts a message that stands outside a log. It is false if the words are only part of a sentence.
func (s *scanner) findEndOfMessage(e *event, l line, before string) bool {
	if e.Reason == message.Eviction && isProse(l.Text) {
		return false
	}
	quote := openQuote(before)
	// A cell of another tool's table has a wide gap before it.
	isLabelled := messageLabel().MatchString(before) || strings.HasSuffix(before, "  ")
	isInError := e.Reason == message.Rejected || strings.Contains(before, "rror") || strings.Contains(before, "failed")
	if (isLabelled || isInError) && !isProse(before) {
		// kubectl drain prints one step a line.
		if e.Reason == message.Eviction {
			e.Message = l.Text
		} else {
			e.Message = s.withContinuations(e.Message, l)
		}
		e.Message = strings.TrimSuffix(e.Message, quote)
		return true
	}

	e.quoted = true
	if quote == "" {
		return strings.HasSuffix(strings.TrimSpace(before), ":")
	}
	if end := strings.LastIndex(e.Message, quote); end > 0 {
		e.Message = e.Message[:end]
	}
	return true
}

// openQuote returns the quotation mark with which the text ends, if any.
func openQuote(before string) string {
	if n := len(before); n > 0 && strings.ContainsRune("\"'`", rune(before[n-1])) {
		return before[n-1:]
	}
	return ""
}

// takeDenialReasons takes the paragraphs that a policy engine lists below its denial.
func (s *scanner) takeDenialReasons() (text string) {
	const maxLines = 29
	next := s.at + 1
	for i, l := range s.ahead(maxLines) {
		if l.Blank() && !l.Fence {
			continue
		}
		if beginsRecord(l) || (l.Indent == 0 && isProse(l.Text)) {
			break
		}
		text += " " + l.Text
		s.at = next + i
	}
	return text
}

// addRejection records a request that the API server refused. text is all that was said about it.
func (s *scanner) addRejection(e *event, text string) {
	about, c := &e.InvolvedObject, s.command
	about.Kind = cmp.Or(kindCalled(about.Kind), about.Kind)
	e.Namespace = cmp.Or(e.Namespace, c.namespace)
	e.inCurrentNamespace = c.inCurrentNamespace()
	if about.Name == "" {
		nameRejected(e, message.Subject(e.Reason, text), c)
	}
	if !s.repeatsRejection(e.Message) {
		s.rejections = append(s.rejections, e)
	}
}

// nameRejected names what was refused: the object if the text tells, or else the Helm release or the file.
func nameRejected(e *event, subject message.Fact, c *command) {
	switch file := subject.Key; {
	case subject.Name != "":
		e.InvolvedObject = corev1.ObjectReference{Kind: subject.Kind, Name: subject.Name}
		e.Namespace = cmp.Or(subject.Namespace, e.Namespace)
	case c.release != "":
		e.InvolvedObject = corev1.ObjectReference{Kind: "Release", Name: c.release}
	case file != "" && e.InvolvedObject.Kind == "":
		e.InvolvedObject = corev1.ObjectReference{Kind: "Manifest", Name: file}
	}
}

// repeatsRejection is true where a table repeats, cut short, what the text has already said in full.
func (s *scanner) repeatsRejection(text string) bool {
	start, isCut := strings.CutSuffix(text, "...")
	return isCut && slices.ContainsFunc(s.recentRejections(), func(full *event) bool {
		return len(full.Message) > len(text) && strings.HasPrefix(full.Message, start)
	})
}

// withdrawRejections drops the rejections of an object for which a later try went through. No name stands for all.
func (s *scanner) withdrawRejections(name string) {
	for _, e := range s.recentRejections() {
		if name == "" || e.InvolvedObject.Name == name {
			e.Reason = ""
		}
	}
}

// recentRejections are few, to keep reading linear.
func (s *scanner) recentRejections() []*event { return s.rejections[max(0, len(s.rejections)-20):] }
