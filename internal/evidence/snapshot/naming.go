package snapshot

import (
	"slices"
	"strconv"
	"strings"

	"github.com/whystuck/whystuck/internal/api/finding"
)

// Stand-ins for what a text does not name. No cluster would accept them.
const (
	Unnamed          = "(unnamed)"
	UnknownNamespace = finding.UnknownNamespace
	// UnknownKind is a controller that is known only by the names of its pods.
	UnknownKind = finding.UnknownKind
)

func lastPart(name string) (stem, last string) {
	cut := strings.LastIndexByte(name, '-')
	return name[:max(cut, 0)], name[cut+1:]
}

// TemplateHash returns the end of a name if that is what a Deployment appends for its ReplicaSets, or else nothing.
func TemplateHash(replicaSet string) string {
	stem, hash := lastPart(replicaSet)
	// The hash spells each decimal digit with one of these. People who blur a name tend to use hexadecimal.
	foreign := func(r rune) bool { return !strings.ContainsRune("0123456789abcdef", r) }
	if stem == "" || len(hash) < 6 || len(hash) > 10 || strings.ContainsFunc(hash, foreign) || ScheduledJob(replicaSet) {
		return ""
	}
	return hash
}

// ScheduledJob is true of a name that ends in a CronJob's scheduled time: in minutes, or before 1.21 in seconds.
func ScheduledJob(name string) bool {
	stem, last := lastPart(name)
	n, err := strconv.Atoi(last)
	return stem != "" && err == nil && ((n > 26_000_000 && n < 40_000_000) || (n > 1_450_000_000 && n < 1_700_000_000 && n%60 == 0))
}

// LineageByName is Lineage for a pod that may no longer exist.
func (s *Snapshot) LineageByName(namespace, pod string) Lineage {
	if known := s.Pods.Get(namespace, pod); known != nil {
		return s.Lineage(known)
	}
	lineage := Lineage{{Ref: finding.Ref{Kind: "Pod", Namespace: namespace, Name: pod}}}
	stem, last := lastPart(pod)
	for _, kind := range WorkloadKinds {
		if owner := kind.Resource().table(s).object(namespace, stem); owner != nil && kind != Deployments {
			return append(lineage, s.Lineage(owner)...)
		}
	}
	from, _ := s.Pods.find(namespace, stem+"-")
	if rest := s.Pods.items[from:]; len(rest) > 0 && rest[0].Namespace == namespace && stem != "" {
		if theirs, _ := lastPart(rest[0].Name); theirs == stem && len(rest[0].OwnerReferences) > 0 {
			return slices.Concat(lineage, s.Lineage(rest[0])[1:])
		}
	}
	above, _ := lastPart(stem)
	switch {
	case len(last) == 5 && TemplateHash(stem) != "":
		return append(lineage, s.LineageOf("apps/v1", "Deployment", namespace, above)...)
	case len(last) == 5 && ScheduledJob(stem):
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
