package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/whystuck/whystuck/internal/analysis/correlate"
	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/simulate/admit"
	"github.com/whystuck/whystuck/internal/source/manifest"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// early is true of a hook that has to end before the ordinary objects are applied.
func early(d *manifest.Document) bool {
	when := d.Hook()
	return strings.Contains(when, "pre-install") || strings.Contains(when, "pre-upgrade") || strings.Contains(when, "PreSync")
}

// premature returns the ordinary objects of the input that an early hook's pod cannot do without.
func (a *applied) premature(hook finding.Ref) (refs []finding.Ref) {
	if !early(a.documents[hook]) {
		return nil
	}
	add := func(kind, name string) {
		ref := finding.Ref{Kind: kind, Namespace: hook.Namespace, Name: name}
		if d := a.documents[ref]; d != nil && d.Hook() == "" && !slices.Contains(refs, ref) {
			refs = append(refs, ref)
		}
	}
	pod := a.pod(hook)
	if account := admit.ServiceAccount(pod); account != "default" {
		add("ServiceAccount", account)
	}
	for _, use := range kube.PVCsOf(pod) {
		add("PersistentVolumeClaim", use.PVC)
	}
	for _, use := range kube.ConfigReferences(pod) {
		add(use.Kind, use.Name)
	}
	return refs
}

func kindOf(ref finding.Ref) snapshot.Kind { return snapshot.ResourceCalled(ref.Kind).Kind }

func (a *applied) hookNeeds() (needs []snapshot.Need) {
	for _, hook := range a.workloads {
		for _, ref := range a.premature(hook) {
			needs = append(needs, snapshot.One(kindOf(ref), ref.Namespace, ref.Name).IfAvailable())
		}
	}
	return needs
}

// earlyHooks finds the hooks that wait for an object which is applied only after they have ended.
func (c *check) earlyHooks(p *rule.Pass) (judged []correlate.Diagnosis) {
	causes := map[string]cause.Code{"ServiceAccount": cause.ServiceAccountMissing, "PersistentVolumeClaim": cause.ClaimMissing}
	for _, hook := range c.workloads {
		d := c.documents[hook]
		lacking := slices.DeleteFunc(c.premature(hook), func(ref finding.Ref) bool {
			// Without a cluster, only a hook of the first installation is sure to find nothing there.
			presence := c.before.Presence(kindOf(ref), ref.Namespace, ref.Name)
			return !presence.Absent() && (presence == snapshot.Present || !strings.Contains(d.Hook(), "pre-install"))
		})
		if len(lacking) == 0 {
			continue
		}
		var names []string
		for _, ref := range lacking {
			names = append(names, fmt.Sprintf("%s %q", ref.Kind, ref.Name))
		}
		j := about(p, d, cmp.Or(causes[lacking[0].Kind], cause.ConfigMissing))
		j.Confidence, j.Severity = finding.Likely, finding.Critical
		j.SetSummary("it is a %s hook, and needs %s, which %s applied only after such hooks have ended", d.Hook(), phrase.List(names, 4), phrase.Plural(len(names), "is", "are"))
		j.AddDetail("Helm and Argo CD then wait for the hook until they time out. That does not happen if the rendered manifests are applied with kubectl")
		for _, ref := range lacking {
			j.Evidence = append(j.Evidence, finding.Evidence{Source: c.documents[ref].Location.String(), Text: ref.String() + " is no hook"})
		}
		j.AddFix(finding.Safe, "give the hook its own copy of %s, as a %s hook with a lower weight", phrase.List(names, 4), d.Hook())
		j.AddFix(finding.Safe, "run %s after the installation instead", hook)
		judged = append(judged, j)
	}
	return judged
}
