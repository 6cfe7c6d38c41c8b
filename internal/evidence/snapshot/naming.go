package snapshot

import (
	"slices"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/kube"
)

// Stand-ins for what a text does not name. No cluster would accept them.
const (
	Unnamed          = "(unnamed)"
	UnknownNamespace = finding.UnknownNamespace
	// UnknownKind is a controller that is known only by the names of its pods.
	UnknownKind = finding.UnknownKind
)

// LineageByName is Lineage for a pod that may no longer exist.
func (s *Snapshot) LineageByName(namespace, pod string) Lineage {
	if known := s.Pods.Get(namespace, pod); known != nil {
		return s.Lineage(known)
	}
	lineage := Lineage{{Ref: finding.Ref{Kind: "Pod", Namespace: namespace, Name: pod}}}
	stem, last := kube.SplitSuffix(pod)
	for _, kind := range WorkloadKinds {
		if owner := kind.Resource().table(s).object(namespace, stem); owner != nil && kind != Deployments {
			return append(lineage, s.Lineage(owner)...)
		}
	}
	from, _ := s.Pods.find(namespace, stem+"-")
	if rest := s.Pods.items[from:]; len(rest) > 0 && rest[0].Namespace == namespace && stem != "" {
		if theirs, _ := kube.SplitSuffix(rest[0].Name); theirs == stem && len(rest[0].OwnerReferences) > 0 {
			return slices.Concat(lineage, s.Lineage(rest[0])[1:])
		}
	}
	above, _ := kube.SplitSuffix(stem)
	switch {
	case len(last) == 5 && kube.TemplateHash(stem) != "":
		return append(lineage, s.LineageOf("apps/v1", "Deployment", namespace, above)...)
	case len(last) == 5 && kube.ScheduledJob(stem):
		return append(lineage, s.LineageOf("batch/v1", "CronJob", namespace, above)...)
	}
	return lineage
}

// LineageOf is Lineage for an object that may be known only by name.
func (s *Snapshot) LineageOf(apiVersion, kind, namespace, name string) Lineage {
	ref := finding.Ref{Kind: kind, Namespace: namespace, Name: name}
	if object := s.Find(ref); object != nil {
		return s.Lineage(object)
	}
	return Lineage{{Ref: ref, APIVersion: apiVersion}}
}
