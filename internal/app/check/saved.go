package check

import (
	"slices"

	"github.com/whystuck/whystuck/internal/analysis/rules/scheduling"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/fix/search"
	"github.com/whystuck/whystuck/internal/kube"
)

// LackingForAny returns the evidence that manifests for a namespace, or for any if it is empty, may need
// next, whatever they hold. The keys of Secrets are not part of it: that would mean reading them all.
func LackingForAny(s *snapshot.Snapshot, namespace string) []snapshot.Need {
	needs := slices.Concat(snapshot.Lists(namespace), scheduling.SupplyNeeds(), []snapshot.Need{snapshot.List(snapshot.Pods, "")})
	// Where the list is forbidden, the one may not be.
	if _, tried := s.Attempt(snapshot.List(snapshot.Namespaces, "")); tried && namespace != "" {
		needs = append(needs, snapshot.One(snapshot.Namespaces, "", namespace))
	}
	for _, w := range s.Workloads(namespace) {
		if s.Lineage(w.Object).Workload().Ref == w.Ref {
			needs = append(needs, search.Needs(s, w.Object)...)
		}
	}
	return lacking(s, slices.DeleteFunc(needs, func(n snapshot.Need) bool { return n.Kind == snapshot.Secrets && n.Keys }))
}

// assumeUnchanged takes the values that a saved snapshot withholds to be those of the manifest.
func (a *applied) assumeUnchanged(ref finding.Ref) {
	if old := a.before.Find(ref); a.before.Saved != nil && old != nil && kube.TemplateOf(old) != nil {
		w, ok := kube.WorkloadOf(a.objects[ref])
		a.assumed = (ok && snapshot.AssumeUnchanged(w.Template, kube.TemplateOf(old))) || a.assumed
	}
}

// skipUnsaved reports what a live check would have fetched, and a saved snapshot does not have.
func (c *check) skipUnsaved(needs []snapshot.Need) {
	if c.before.Saved == nil {
		return
	}
	for _, need := range needs {
		switch {
		case !c.before.Pending(need):
		case need.Keys && c.before.Presence(need.Kind, need.Namespace, need.Name) == snapshot.Present:
			c.skip("the keys of "+need.String(), finding.NotInInput)
		default:
			c.skip(need.String(), finding.NotInInput)
		}
	}
	if c.assumed {
		c.skip("changes to the values of variables and arguments", "a snapshot withholds those, so they are taken to be unchanged")
	}
}
