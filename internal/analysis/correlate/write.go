package correlate

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// maxExamples is how many verdicts beside the lead add to a finding's text.
const maxExamples = 3

// write makes a finding of a group. Its text is the lead's, with a few examples of the others.
func write(p *rule.Pass, g *group) finding.Finding {
	lead := g.lead()
	f := findingOf(lead)
	addTotals(p, &f, g.all())
	id := g.identity()
	if g.sharesCulprit() && len(f.Affected) > 1 {
		f.Subject = lead.Culprit
	}
	digest := sha256.Sum256(fmt.Appendf(nil, "%s\x00%s\x00%s", id.cause, id.object, id.variant))
	f.ID = hex.EncodeToString(digest[:6])

	detail := slices.Clone(lead.Detail)
	for _, d := range g.examples() {
		detail = append(detail, describeExample(d))
		addExample(&f, d)
	}
	if blocked := describeBlocked(p, lead, f); blocked != "" {
		detail = append(detail, blocked)
	}
	if pod := lead.Pod(); pod != nil && !namesPod(f, detail, pod) {
		detail = append(detail, whichPod(pod, len(f.Pods)))
	}
	f.Detail = strings.Join(detail, " ")
	f.Fixes = harmlessFirst(f.Fixes)
	return f
}

func findingOf(d Diagnosis) finding.Finding {
	// The lists that the JSON always has are empty, and not nil.
	return finding.Finding{
		Cause:      d.Cause,
		Stage:      d.Cause.Stage(),
		Confidence: d.Confidence,
		Subject:    d.Lineage.Top(),
		Culprit:    d.Culprit,
		Location:   d.Location,
		Summary:    d.Summary,
		Loop:       d.Loop,
		Nodes:      slices.Clone(d.Nodes),
		Capacity:   slices.Clone(d.Capacity),
		Pods:       []string{},
		Evidence:   append([]finding.Evidence{}, d.Evidence...),
		Fixes:      append([]finding.Fix{}, d.Fixes...),
		Next:       append([]string{}, d.Next...),
	}
}

// addTotals gives the finding the earliest start and the highest severity of the verdicts, and all their pods and workloads.
func addTotals(p *rule.Pass, f *finding.Finding, verdicts []Diagnosis) {
	affected := map[finding.Ref]bool{}
	for _, d := range verdicts {
		affected[d.Lineage.Top()] = true
		f.Since = kube.Oldest(f.Since, d.Since).UTC()
		if severity := severityOf(p, d); severity.Rank() > f.Severity.Rank() {
			f.Severity = severity
		}
		if pod := d.Pod(); pod != nil {
			f.Pods = append(f.Pods, strings.TrimPrefix(pod.Namespace+"/"+pod.Name, "/"))
		}
		if f.Nodes == nil {
			f.Nodes = slices.Clone(d.Nodes)
		}
	}
	slices.Sort(f.Pods)
	f.Pods = slices.Compact(f.Pods)
	f.Affected = slices.SortedFunc(maps.Keys(affected), func(a, b finding.Ref) int { return strings.Compare(a.String(), b.String()) })
}

// sharesCulprit is true if all the members blame one object that other workloads may be stuck on too.
func (g *group) sharesCulprit() bool {
	lead := g.lead()
	blamesAnother := func(d Diagnosis) bool { return byCulprit(d) != byCulprit(lead) }
	return lead.Shared && !slices.ContainsFunc(g.members, blamesAnother)
}

// identity stays the same while workloads join and leave a finding about a shared culprit.
func (g *group) identity() identity {
	if g.sharesCulprit() {
		return byCulprit(g.lead())
	}
	return byOwner(g.lead())
}

// examples returns the first verdicts that say something else than the lead, about another cause, culprit or workload.
func (g *group) examples() (examples []Diagnosis) {
	lead := g.lead()
	said := map[string]bool{lead.Summary: true}
	for _, d := range g.all() {
		isReplica := d.Culprit == lead.Culprit && byOwner(d) == byOwner(lead)
		if d.Vague || isReplica || said[d.Summary] {
			continue
		}
		said[d.Summary] = true
		examples = append(examples, d)
		if len(examples) == maxExamples {
			break
		}
	}
	return examples
}

// describeExample gives the summary of a verdict other than the lead, with the name of its subject.
func describeExample(d Diagnosis) string {
	if d.WaitsFor != "" {
		return fmt.Sprintf("%s waits for %s.", d.Subject().Ref, d.WaitsFor)
	}
	return fmt.Sprintf("%s is affected too: %s", d.Subject().Ref, phrase.Lower(d.Summary))
}

// addExample adds a verdict's first piece of evidence, and its first fix if that has commands for the same cause.
func addExample(f *finding.Finding, d Diagnosis) {
	if len(d.Evidence) > 0 && !slices.ContainsFunc(f.Evidence, d.Evidence[0].SaysTheSame) {
		f.Evidence = append(f.Evidence, d.Evidence[0])
	}
	if d.Cause != f.Cause || len(d.Fixes) == 0 {
		return
	}
	fix := d.Fixes[0]
	listed := slices.ContainsFunc(f.Fixes, func(other finding.Fix) bool { return other.Summary == fix.Summary })
	if !listed && len(fix.Commands) > 0 {
		f.Fixes = append(f.Fixes, fix)
	}
}

// harmlessFirst puts last the advice that loses data or removes a safeguard.
func harmlessFirst(advice []finding.Fix) []finding.Fix {
	harmless := slices.DeleteFunc(slices.Clone(advice), func(f finding.Fix) bool { return !f.Harmless() })
	return append(harmless, slices.DeleteFunc(advice, finding.Fix.Harmless)...)
}

// lookFirst leads with a look at the subject if no fix is harmless.
func lookFirst(p *rule.Pass, lead Diagnosis, fixes []finding.Fix) []finding.Fix {
	if len(fixes) == 0 || slices.ContainsFunc(fixes, finding.Fix.Harmless) {
		return fixes
	}
	look := finding.Fix{Summary: "Check with its owners first: every fix for this loses data or removes a safeguard", Risk: finding.Safe}
	if command := p.Kubectl.On("describe", lead.Subject().Ref); command != "" {
		look.Commands = []string{command}
	}
	return slices.Insert(fixes, 0, look)
}

// namesPod is true if the reader already has the pod's name, or the evidence has only a stand-in for it.
func namesPod(f finding.Finding, detail []string, pod *corev1.Pod) bool {
	mentions := func(text string) bool { return strings.Contains(text, pod.Name) }
	if pod.Name == f.Subject.Name || strings.HasPrefix(pod.Name, "(") {
		return true
	}
	return mentions(f.Summary) || slices.ContainsFunc(detail, mentions)
}

func whichPod(pod *corev1.Pod, of int) string {
	text := phrase.Plural(of, "The pod is ", fmt.Sprintf("One of the %d pods is ", of)) + pod.Name
	if pod.Spec.NodeName != "" {
		text += ", on " + pod.Spec.NodeName
	}
	return text + "."
}
