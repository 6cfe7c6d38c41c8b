package predict

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/analysis/correlate"
	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// diagnoseInvalid finds the manifests that the API server would reject, and those whose namespace does not exist.
func (c *prediction) diagnoseInvalid(p *rule.Pass) (all []correlate.Diagnosis) {
	nodePorts := c.nodePortHolders()
	for _, m := range c.manifests {
		if c.lacksNamespace(m) {
			all = append(all, explainMissingNamespace(p, m))
		}
		problems := slices.Concat(m.Problems, c.removedAPIProblems(m), c.ImmutableProblems(m))
		if !c.canDryRun {
			problems = append(problems, c.resizeProblems(m)...)
		}
		problems = slices.Concat(problems, c.nodePortProblems(m, nodePorts), c.dryRunOf(m).Problems)
		if len(problems) > 0 {
			all = append(all, explainProblems(p, m, problems))
		}
	}
	return all
}

// dryRunOf returns an empty answer for a manifest that was not sent.
func (c *prediction) dryRunOf(m *Manifest) DryRun { return ptr.Deref(c.dryRuns.Objects[m], DryRun{}) }

// maxProblems is how many problems of one manifest are shown.
const maxProblems = 10

func explainProblems(p *rule.Pass, m *Manifest, problems []Problem) correlate.Diagnosis {
	d := newDiagnosis(p, m, cause.InvalidManifest)
	d.Location = m.At(problems[0].Line)
	d.Severity = finding.Critical
	if m.Unreadable {
		// Such documents have no names to tell them apart.
		d.Lineage[0].Ref.Name = fmt.Sprintf("%s:%d", m.Ref.Name, m.Location.Line)
	}
	d.SetSummary("%s", problems[0].Text)
	for i, problem := range problems[:min(len(problems), maxProblems)] {
		if i > 0 {
			d.AddDetail("also, %s", problem.Text)
		}
		if problem.Because != "" {
			d.AddDetail("%s", phrase.Capital(problem.Because))
		}
		d.Evidence = append(d.Evidence, finding.Evidence{Source: m.At(problem.Line).String(), Text: problem.Text})
		d.AddFix(finding.Safe, "%s, in %s", problem.Remedy, m.At(problem.Line))
	}
	if otherwise := problems[0].Otherwise; otherwise.Summary != "" {
		d.AddFix(otherwise.Risk, "%s", otherwise.Summary)
	}
	if more := len(problems) - maxProblems; more > 0 {
		d.AddDetail("there %s %s", phrase.Plural(more, "is", "are"), phrase.Count(more, "more problem"))
	}
	if onlyUnknownFields := !m.Invalid && len(m.Problems) > 0; onlyUnknownFields {
		d.AddDetail("kubectl rejects it, because it uses strict validation by default. A tool that only warns drops the field, so it has no effect")
	}
	return d
}

func (c *prediction) lacksNamespace(m *Manifest) bool {
	name := m.Ref.Namespace
	if !m.IsApplied() || c.Has(finding.Ref{Kind: "Namespace", Name: name}) {
		return false
	}
	// Only for the kinds that the rules read is it known that they have a namespace.
	namespaced := c.isEffective(m) && name != ""
	return c.dryRunOf(m).NoNamespace || (namespaced && c.isNewNamespace(name))
}

func explainMissingNamespace(p *rule.Pass, m *Manifest) correlate.Diagnosis {
	name := m.Ref.Namespace
	d := newDiagnosis(p, m, cause.InvalidManifest)
	d.Confidence = finding.Likely
	d.Severity = finding.Warning
	d.SetSharedCulprit(finding.Ref{Kind: "Namespace", Name: name})
	d.SetSummary("namespace %s is neither in the cluster nor in the input", name)
	d.AddDetail("applying fails unless the tool creates it, as helm install --create-namespace does")
	d.AddFix(finding.Safe, "create it first").WithCommands(p.Kubectl.Create("namespace", "", name))
	return d
}

// Minor releases of Kubernetes 1.x.
const (
	// assumedRelease stands in for an unknown one. Later removals are of beta APIs that a cluster may well have turned on.
	assumedRelease = 32
	// newestRelease is that of the API types in go.mod.
	newestRelease = 37
)

// UsesRemovedAPI reports whether the cluster, or without one any current cluster, no longer serves the manifest's API version.
func (plan *Plan) UsesRemovedAPI(m *Manifest) bool {
	if m.RemovedIn == 0 {
		return false
	}
	release := assumedRelease
	for _, node := range plan.before.Nodes.All() {
		if v, err := version.ParseGeneric(node.Status.NodeInfo.KubeletVersion); err == nil {
			release = int(min(v.Minor(), newestRelease))
		}
	}
	return m.RemovedIn <= release
}

func (plan *Plan) removedAPIProblems(m *Manifest) []Problem {
	if !plan.UsesRemovedAPI(m) {
		return nil
	}
	return []Problem{{
		Text:   fmt.Sprintf("%s %s has not been served since Kubernetes 1.%d", m.APIVersion, m.Kind, m.RemovedIn),
		Remedy: "move to " + phrase.Or(m.Successor, "the current version of that API"),
	}}
}
