package paste

import (
	"cmp"
	"slices"
	"strings"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube/message"
)

// This file reads how commands end that did not succeed. They show no object and no cause, but a text with one must not be called clear.

// failure is a command that did not succeed.
type failure struct {
	place
	outcome message.Fact
	command *command
	// subject is what it waited for. It has no name if the text does not tell, or if a read failed.
	subject finding.Ref
	// superseded is true once the text has shown a later try.
	superseded bool
}

const releaseKind = "Release"

// readOutcome reads a line that says that a command did not succeed.
func (s *scanner) readOutcome(l line) string {
	outcome, ok := message.Outcome(head(l.Text, longestMessage))
	if !ok {
		return ""
	}
	s.addFailure(outcome)
	return asCommand
}

func (s *scanner) addFailure(outcome message.Fact) {
	f := &failure{place: s.place(), outcome: outcome, command: s.command}
	switch outcome.Sign {
	case message.Forbidden, message.Unanswered:
		if !s.command.mayHaveMissedSubjects(outcome) {
			return
		}
	case message.ReleaseFailed:
		f.subject = finding.Ref{Kind: releaseKind, Namespace: s.command.namespace, Name: cmp.Or(s.command.release, snapshot.Unnamed)}
	default:
		f.subject = s.command.waitedFor(outcome)
	}
	s.failures = append(s.failures, f)
}

// mayHaveMissedSubjects is true if what the command could not read may be just what is stuck.
func (c *command) mayHaveMissedSubjects(outcome message.Fact) bool {
	// A script or a loop may have called kubectl.
	if !c.printsObjects() && c.verb != "" {
		return false
	}
	if outcome.Kind != "" {
		return canBeStuck(cmp.Or(kindCalled(outcome.Kind), outcome.Kind))
	}
	return len(c.kinds) == 0 || slices.ContainsFunc(c.kinds, canBeStuck)
}

func canBeStuck(kind string) bool {
	isSubresource := strings.Contains(kind, "/")
	return slices.Contains(kindsOfAll, kind) || kind == "PersistentVolumeClaim" || (snapshot.IsUnsupportedKind(kind) && !isSubresource)
}

// waitedFor returns the object that the outcome names, or else the one that the command waits for, if any.
func (c *command) waitedFor(outcome message.Fact) finding.Ref {
	word := strings.ReplaceAll(outcome.Kind, " ", "")
	ref := finding.Ref{Kind: cmp.Or(kindCalled(word), word), Name: outcome.Name}
	if ref.Name == "" && (c.verb == "rollout" || c.verb == "wait") {
		ref = finding.Ref{Kind: c.kind(), Name: c.nameOf("")}
	}
	if ref.Kind != "Node" {
		ref.Namespace = c.namespace
	}
	return ref
}

// supersedeFailures drops those of earlier tries of the current command. It looks at few, to keep reading linear.
func (s *scanner) supersedeFailures() {
	for _, f := range s.failures[max(0, len(s.failures)-100):] {
		f.superseded = f.superseded || s.command.repeats(f.command)
	}
}

// finishRollout drops the progress that the current command has just printed.
func (s *scanner) finishRollout() {
	for _, f := range slices.Backward(s.failures) {
		if f.superseded || f.command != s.command || f.outcome.Sign != message.RollingOut {
			return
		}
		f.superseded = true
	}
}

// repeats is true if the command asks for all that an earlier one did.
func (c *command) repeats(earlier *command) bool {
	sameRequest := c.verb == earlier.verb && c.release == earlier.release && c.verb+c.release != ""
	sameObjects := slices.Equal(c.kinds, earlier.kinds) && slices.Equal(c.names, earlier.names)
	samePlace := c.context == earlier.context && (c.namespace == earlier.namespace || c.allNamespaces)
	return sameRequest && sameObjects && samePlace
}

// reportFailures lists the failures that nothing later in the texts has superseded.
func (r *Reader) reportFailures(builder *snapshot.Builder) {
	if len(r.failures) == 0 {
		return
	}
	lastShown := r.lastShown()
	for _, f := range r.failures {
		anywhere := finding.Ref{Kind: f.subject.Kind, Name: f.subject.Name}
		switch {
		case f.superseded:
		case f.subject.Name == "":
			builder.Damaged(f.String(), f.outcome.Means)
		// A node's state does not tell how its drain went.
		case lastShown[anywhere] < f.order || f.subject.Kind == "Node":
			builder.Unsupported(snapshot.Unsupported{Ref: f.subject, Health: snapshot.Health{State: snapshot.Failing, Sign: f.outcome.Means}})
		}
	}
}

// lastShown returns the order of each object's last appearance, by kind and name. Text often leaves the namespace out.
func (r *Reader) lastShown() map[finding.Ref]int {
	last := map[finding.Ref]int{}
	for _, p := range r.objects {
		last[finding.Ref{Kind: kindOf(p.object), Name: p.object.GetName()}] = p.order
	}
	return last
}
