package mcp

import (
	"fmt"
	"slices"
	"strings"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// Answer is a report cut down to what is worth a model's context.
type Answer struct {
	Verdict      Verdict   `json:"verdict" jsonschema:"stuck: there are findings; waiting: none yet, but something is within its grace period; inconclusive: none, but something that may be stuck could not be checked; clear: none in what was checked"`
	Checked      string    `json:"checked"`
	Findings     []Finding `json:"findings" jsonschema:"the most likely root cause first; only the first few have details, so ask about a later one's subject"`
	MoreFindings int       `json:"moreFindings,omitempty" jsonschema:"how many findings are left out"`
	Drain        *Drain    `json:"drain,omitempty"`
	Waiting      []string  `json:"waiting,omitempty" jsonschema:"what is not ready and does not count as stuck yet"`
	Unchecked    []string  `json:"unchecked,omitempty" jsonschema:"evidence that could not be had, and objects of kinds that are not checked"`
}

// Verdict is an answer in one word.
type Verdict string

// The verdicts.
const (
	Stuck        Verdict = "stuck"
	Waiting      Verdict = "waiting"
	Inconclusive Verdict = "inconclusive"
	Clear        Verdict = "clear"
)

// Finding is one root cause.
type Finding struct {
	Cause      cause.Code         `json:"cause"`
	Severity   finding.Severity   `json:"severity" jsonschema:"critical, high or warning"`
	Confidence finding.Confidence `json:"confidence" jsonschema:"confirmed, likely or possible"`
	Subject    string             `json:"subject" jsonschema:"the top owner, or the culprit that several workloads share"`
	Culprit    string             `json:"culprit,omitempty" jsonschema:"the object to blame, where that is not the subject"`
	Line       int                `json:"line,omitempty" jsonschema:"the line in the manifests"`
	Age        string             `json:"age,omitempty"`
	Pods       int                `json:"pods,omitempty" jsonschema:"how many pods are stuck"`
	Summary    string             `json:"summary"`
	Detail     string             `json:"detail,omitempty"`
	Evidence   []string           `json:"evidence,omitempty"`
	Nodes      []string           `json:"nodes,omitempty" jsonschema:"what keeps the pod off each group of nodes, nearest first"`
	Loop       []string           `json:"loop,omitempty" jsonschema:"the steps of a cycle that the pods go through"`
	Fixes      []Fix              `json:"fixes,omitempty" jsonschema:"alternatives, the best first"`
	Next       []string           `json:"next,omitempty" jsonschema:"commands that would confirm what is in doubt"`
}

// Fix is one way to fix a finding.
type Fix struct {
	Summary   string       `json:"summary"`
	Commands  []string     `json:"commands,omitempty" jsonschema:"for a POSIX shell, in order"`
	Manifest  string       `json:"manifest,omitempty" jsonschema:"YAML to merge into the object's source"`
	Verified  bool         `json:"verified" jsonschema:"it worked in a simulation of the rollout on this evidence"`
	Outcome   string       `json:"outcome,omitempty" jsonschema:"how that simulation ended"`
	Simulated string       `json:"simulated,omitempty" jsonschema:"what that simulation covered"`
	Risk      finding.Risk `json:"risk" jsonschema:"safe, restarts or destructive"`
	Weakens   bool         `json:"weakens,omitempty" jsonschema:"it removes a safeguard"`
	Note      string       `json:"note,omitempty"`
}

// Drain is what a drain would come to.
type Drain struct {
	Finishes  bool     `json:"finishes" jsonschema:"every pod would be evicted, wherever its replacement ends up"`
	Uncertain bool     `json:"uncertain,omitempty" jsonschema:"not everything could be checked, so finishes may be wrong"`
	Pods      []string `json:"pods" jsonschema:"each pod's fate (stays, pending, lost or moves), those that move last"`
}

// How much of a report an answer keeps.
const (
	detailedFindings = 3
	listedFindings   = 25
	listedLines      = 20
	linesOfFinding   = 4
	listedFixes      = 3
	namesOfNodes     = 3
	quoteLength      = 400
)

func condense(r *finding.Report) Answer {
	a := Answer{Verdict: verdict(r), Checked: checked(r), Findings: []Finding{}, MoreFindings: max(0, len(r.Findings)-listedFindings)}
	for i, f := range first(r.Findings, listedFindings) {
		short := Finding{Cause: f.Cause, Severity: f.Severity, Confidence: f.Confidence, Subject: f.Subject.String(), Line: f.Location.Line, Age: f.Age, Pods: len(f.Pods), Summary: f.Summary}
		if f.Culprit.Name != "" && f.Culprit != f.Subject {
			short.Culprit = f.Culprit.String()
		}
		if i < detailedFindings {
			short.addDetails(f)
		}
		a.Findings = append(a.Findings, short)
	}
	a.Waiting = lines(r.Waiting, listedLines, func(w finding.Waiting) string {
		return fmt.Sprintf("%s: %s; it will count as stuck in %s", w.Subject, w.Reason, w.Remaining)
	})
	a.Unchecked = lines(r.Unchecked, listedLines, func(u finding.Unchecked) string { return u.What + ": " + phrase.Clip(u.Why, quoteLength) })
	if r.Drain != nil {
		moves := func(m finding.Move) bool { return m.Fate == finding.Moves }
		stays := func(m finding.Move) bool { return !moves(m) }
		ordered := append(slices.DeleteFunc(slices.Clone(r.Drain.Pods), moves), slices.DeleteFunc(slices.Clone(r.Drain.Pods), stays)...)
		a.Drain = &Drain{Finishes: r.Drain.Finishes, Uncertain: r.Drain.Uncertain, Pods: append([]string{}, lines(ordered, listedLines, describeMove)...)}
	}
	return a
}

func verdict(r *finding.Report) Verdict {
	switch {
	case len(r.Findings) > 0:
		return Stuck
	case r.Inconclusive:
		return Inconclusive
	case len(r.Waiting) > 0:
		return Waiting
	}
	return Clear
}

func checked(r *finding.Report) string {
	switch {
	case r.Drain != nil:
		return phrase.Count(r.Checked.Pods, "pod")
	case r.Mode == finding.Predicted:
		return phrase.Count(r.Checked.Objects, "object")
	}
	return phrase.Count(r.Checked.Pods, "pod") + " and " + phrase.Count(r.Checked.Workloads, "workload")
}

func (short *Finding) addDetails(f finding.Finding) {
	short.Detail, short.Next = f.Detail, first(f.Next, linesOfFinding)
	short.Evidence = lines(f.Evidence, linesOfFinding, func(e finding.Evidence) string { return e.Source + ": " + phrase.Clip(e.Text, quoteLength) })
	short.Nodes = lines(f.Nodes, linesOfFinding, describeNodes)
	if f.Loop != nil {
		short.Loop = lines(f.Loop.Steps, listedLines, func(s finding.LoopStep) string { return s.Actor + " " + s.Does })
	}
	for _, fix := range first(f.Fixes, listedFixes) {
		// That manifest describes the node to get, and applying it would only register a machine that does not exist.
		if slices.Contains(fix.Actions, finding.AddNode) {
			fix.Manifest = ""
		}
		short.Fixes = append(short.Fixes, Fix{Summary: fix.Summary, Commands: fix.Commands, Manifest: fix.Manifest, Verified: fix.Verified, Outcome: fix.Outcome, Simulated: fix.Simulated, Risk: fix.Risk, Weakens: fix.Weakens, Note: fix.Note})
	}
}

func describeNodes(g finding.NodeGroup) string {
	blockers := lines(g.Blockers, listedLines, func(b finding.Blocker) string { return b.Detail })
	switch {
	case len(blockers) > 0:
	case g.Untested != "":
		blockers = []string{"unknown", "not tested: " + g.Untested}
	default:
		blockers = []string{"it fits"}
	}
	return phrase.List(g.Names, namesOfNodes) + ": " + strings.Join(blockers, "; ")
}

func describeMove(m finding.Move) string {
	text := fmt.Sprintf("%s on %s: %s", m.Pod, m.From, m.Fate)
	if m.To != "" {
		text += " to " + m.To
	}
	if m.Why != "" {
		text += " (" + m.Why + ")"
	}
	return text
}

func first[T any](items []T, most int) []T { return items[:min(len(items), most)] }

// lines words the first items, and then says how many more there are.
func lines[T any](items []T, most int, word func(T) string) (worded []string) {
	for _, item := range first(items, most) {
		worded = append(worded, word(item))
	}
	if len(items) > most {
		worded = append(worded, fmt.Sprintf("and %d more", len(items)-most))
	}
	return worded
}
