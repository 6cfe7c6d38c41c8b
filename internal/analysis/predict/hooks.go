package predict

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
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// laterDependencies returns the ordinary objects of the input that an early hook's pod needs. They are applied only after the hook.
func (plan *Plan) laterDependencies(hook finding.Ref) (refs []finding.Ref) {
	if !plan.byRef[hook].isEarlyHook() {
		return nil
	}
	add := func(kind, name string) {
		ref := finding.Ref{Kind: kind, Namespace: hook.Namespace, Name: name}
		if m := plan.byRef[ref]; m != nil && m.Hook() == "" && !slices.Contains(refs, ref) {
			refs = append(refs, ref)
		}
	}
	pod := plan.PodOf(hook)
	if serviceAccount := admit.ServiceAccount(pod); serviceAccount != "default" {
		add("ServiceAccount", serviceAccount)
	}
	for _, use := range kube.PVCsOf(pod) {
		add("PersistentVolumeClaim", use.PVC)
	}
	for _, config := range kube.ConfigReferences(pod) {
		add(config.Kind, config.Name)
	}
	return refs
}

func (plan *Plan) hookNeeds() (needs []snapshot.Need) {
	for _, hook := range plan.workloads {
		for _, ref := range plan.laterDependencies(hook) {
			needs = append(needs, snapshot.One(kindOf(ref), ref.Namespace, ref.Name).IfAvailable())
		}
	}
	return needs
}

// diagnoseEarlyHooks finds the hooks that wait for an object that is applied only after they have finished.
func (c *prediction) diagnoseEarlyHooks(p *rule.Pass) (all []correlate.Diagnosis) {
	for _, hook := range c.Workloads() {
		missing := slices.DeleteFunc(c.laterDependencies(hook.Ref), func(ref finding.Ref) bool { return c.mayExistBefore(hook, ref) })
		if len(missing) > 0 {
			all = append(all, c.explainEarlyHook(p, hook, missing))
		}
	}
	return all
}

func (c *prediction) mayExistBefore(hook *Manifest, ref finding.Ref) bool {
	presence := c.before.Presence(kindOf(ref), ref.Namespace, ref.Name)
	if presence == snapshot.Unknown {
		// Only a hook of the first installation is sure to find nothing there.
		return !strings.Contains(hook.Hook(), "pre-install")
	}
	return presence == snapshot.Present
}

func (c *prediction) explainEarlyHook(p *rule.Pass, hook *Manifest, missing []finding.Ref) correlate.Diagnosis {
	causes := map[string]cause.Code{"ServiceAccount": cause.ServiceAccountMissing, "PersistentVolumeClaim": cause.ClaimMissing}
	d := newDiagnosis(p, hook, cmp.Or(causes[missing[0].Kind], cause.ConfigMissing))
	d.Confidence = finding.Likely
	d.Severity = finding.Critical
	var names []string
	for _, ref := range missing {
		names = append(names, fmt.Sprintf("%s %q", ref.Kind, ref.Name))
		d.Evidence = append(d.Evidence, finding.Evidence{Source: c.byRef[ref].Location.String(), Text: ref.String() + " is not a hook"})
	}
	needed := phrase.List(names, 4)
	d.SetSummary("it is a %s hook, and needs %s, which %s applied only after such hooks have finished",
		hook.Hook(), needed, phrase.Plural(len(names), "is", "are"))
	d.AddDetail("Helm and Argo CD wait for the hook until they time out. This does not happen if you apply the rendered manifests with kubectl")
	d.AddFix(finding.Safe, "give the hook its own copy of %s, as a %s hook with a lower weight", needed, hook.Hook())
	d.AddFix(finding.Safe, "run %s after the installation instead", hook.Ref)
	return d
}
