package check

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/whystuck/whystuck/internal/analysis/correlate"
	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/source/manifest"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// about starts a verdict on a document.
func about(p *rule.Pass, d *manifest.Document, code cause.Code) correlate.Diagnosis {
	return correlate.Diagnosis{Verdict: p.Verdict(code, time.Time{}), Lineage: snapshot.Lineage{{Ref: d.Ref, APIVersion: d.APIVersion}}}
}

// mostProblems is how many of one document's are told.
const mostProblems = 10

// invalid gives one verdict for each document that the API server would not take, and one for each namespace that is not there.
func (c *check) invalid(p *rule.Pass) (judged []correlate.Diagnosis) {
	for _, d := range c.Documents {
		if j, missing := c.missingNamespace(p, d); missing {
			judged = append(judged, j)
		}
		problems := slices.Concat(d.Problems, c.removed(d), c.immutable(d), c.takenNodePorts(d))
		if answer := c.dryRuns[d]; answer != nil {
			problems = append(problems, answer.problems...)
		}
		if len(problems) == 0 {
			continue
		}
		j := about(p, d, cause.InvalidManifest)
		j.Location, j.Severity = d.At(problems[0].Line), finding.Critical
		// Documents that do not parse have no names to tell them apart.
		if d.Ref.Kind == manifest.Unreadable {
			j.Lineage[0].Ref.Name = fmt.Sprintf("%s:%d", d.Ref.Name, d.Line)
		}
		for i, problem := range problems[:min(len(problems), mostProblems)] {
			if i == 0 {
				j.SetSummary("%s", problem.Text)
			} else {
				j.AddDetail("besides that, %s", problem.Text)
			}
			if problem.Because != "" {
				j.AddDetail("%s", phrase.Capital(problem.Because))
			}
			j.Evidence = append(j.Evidence, finding.Evidence{Source: d.At(problem.Line).String(), Text: problem.Text})
			j.AddFix(finding.Safe, "%s, in %s", problem.Remedy, d.At(problem.Line))
		}
		if otherwise := problems[0].Otherwise; otherwise.Summary != "" {
			j.AddFix(otherwise.Risk, "%s", otherwise.Summary)
		}
		if more := len(problems) - mostProblems; more > 0 {
			j.AddDetail("there %s %s", phrase.Plural(more, "is", "are"), phrase.Count(more, "more problem"))
		}
		if !d.Invalid && len(d.Problems) > 0 {
			j.AddDetail("strict validation, which is kubectl's default, refuses it; a tool that only warns leaves the field out, so that it has no effect")
		}
		judged = append(judged, j)
	}
	return judged
}

func (c *check) missingNamespace(p *rule.Pass, d *manifest.Document) (correlate.Diagnosis, bool) {
	name := d.Ref.Namespace
	missing := c.documents[d.Ref] == d && name != "" && c.before.Namespaces.Presence("", name).Absent()
	if answer := c.dryRuns[d]; answer != nil && answer.noNamespace {
		missing = true
	}
	if !missing || !runs(d) || c.unapplied[finding.Ref{Kind: "Namespace", Name: name}] {
		return correlate.Diagnosis{}, false
	}
	j := about(p, d, cause.InvalidManifest)
	j.SetSharedCulprit(finding.Ref{Kind: "Namespace", Name: name})
	j.Confidence, j.Severity = finding.Likely, finding.Warning
	j.SetSummary("namespace %s is neither in the cluster nor in the input", name)
	j.AddDetail("applying fails unless the tool creates it, as helm install --create-namespace does")
	j.AddFix(finding.Safe, "create it first").WithCommands(p.Kubectl.Create("namespace", "", name))
	return j, true
}

// newest is the minor release that the API's types are of.
const newest = 37

// removed faults a version that the cluster, or without one any current cluster, no longer serves.
func (c *check) removed(d *manifest.Document) []manifest.Problem {
	if d.Removed == 0 {
		return nil
	}
	// Later removals are of betas that a cluster may well have turned on.
	release := uint(32)
	for _, node := range c.before.Nodes.All() {
		if v, err := version.ParseGeneric(node.Status.NodeInfo.KubeletVersion); err == nil {
			release = min(v.Minor(), newest)
		}
	}
	if uint(d.Removed) > release {
		return nil
	}
	return []manifest.Problem{{Text: fmt.Sprintf("%s %s has not been served since Kubernetes 1.%d", d.APIVersion, d.Kind, d.Removed), Remedy: "move to the current version of that API"}}
}
