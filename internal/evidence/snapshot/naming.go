package snapshot

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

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
	if sibling := s.podWithStem(namespace, stem); sibling != nil && len(sibling.OwnerReferences) > 0 {
		return slices.Concat(lineage, s.Lineage(sibling)[1:])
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

// podWithStem returns the first pod whose name is the stem and one suffix, or nil.
func (s *Snapshot) podWithStem(namespace, stem string) *corev1.Pod {
	i, _ := s.Pods.find(namespace, stem+"-")
	if stem == "" || i == len(s.Pods.items) {
		return nil
	}
	pod := s.Pods.items[i]
	if own, _ := kube.SplitSuffix(pod.Name); own != stem || pod.Namespace != namespace {
		return nil
	}
	return pod
}

// LineageOf is Lineage for an object that may be known only by name.
func (s *Snapshot) LineageOf(apiVersion, kind, namespace, name string) Lineage {
	ref := finding.Ref{Kind: kind, Namespace: namespace, Name: name}
	if object := s.Find(ref); object != nil {
		return s.Lineage(object)
	}
	return Lineage{{Ref: ref, APIVersion: apiVersion}}
}
