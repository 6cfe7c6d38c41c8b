package predict

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// mounter is a workload that mounts a PVC.
type mounter struct {
	ref finding.Ref
	pod *corev1.Pod
	// several is true if more than one of its pods mounts the PVC at a time.
	several bool
	// confined is true if it can run on one node at most. node is that one, or empty if no node fits.
	confined bool
	node     string
}

func (m mounter) isBatch() bool { return m.ref.Kind == "Job" || m.ref.Kind == "CronJob" }

// hostAffinity returns the required pod affinity terms that keep its pods on the same node as other pods.
func (m mounter) hostAffinity() (terms []corev1.PodAffinityTerm) {
	for _, term := range fwk.GetPodAffinityTerms(m.pod.Spec.Affinity) {
		if term.TopologyKey == corev1.LabelHostname {
			terms = append(terms, term)
		}
	}
	return terms
}

// staysWith reports whether something keeps its pods on the node of the other's pods.
func (m mounter) staysWith(other mounter) bool {
	sameOnlyNode := m.confined && other.confined && m.node == other.node
	if m.ref == other.ref || sameOnlyNode {
		return true
	}
	for _, term := range m.hostAffinity() {
		selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
		if err == nil && selector.Matches(labels.Set(other.pod.Labels)) {
			return true
		}
		followsSamePods := func(theirs corev1.PodAffinityTerm) bool {
			return placement.SelectorText(theirs.LabelSelector) == placement.SelectorText(term.LabelSelector)
		}
		if slices.ContainsFunc(other.hostAffinity(), followsSamePods) {
			return true
		}
	}
	return false
}

// staysTogether reports whether something keeps all its own pods on one node.
func (m mounter) staysTogether() bool { return !m.several || m.confined || len(m.hostAffinity()) > 0 }

func (m mounter) prefersPodAffinity() bool {
	affinity := m.pod.Spec.Affinity
	return affinity != nil && affinity.PodAffinity != nil && len(affinity.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0
}

// strays returns the mounters that nothing keeps on the anchor's node.
func strays(mounters []mounter, anchor mounter) []mounter {
	together := []mounter{anchor}
	isHeld := func(m mounter) bool { return slices.ContainsFunc(together, m.staysWith) }
	// One mounter may be held through another, so the group grows for as many rounds as there are mounters.
	for range mounters {
		together = slices.DeleteFunc(slices.Clone(mounters), func(m mounter) bool { return !isHeld(m) })
	}
	return slices.DeleteFunc(slices.Clone(mounters), func(m mounter) bool {
		if m.ref == anchor.ref {
			return m.staysTogether()
		}
		return isHeld(m)
	})
}

// mounterIndex finds the workloads of the input and of the cluster that may mount a PVC.
type mounterIndex struct {
	byPVC map[finding.Ref][]finding.Ref
	// statefulSets are indexed by the prefix of the PVCs that they create: data-db for data-db-0.
	statefulSets map[finding.Ref][]finding.Ref
}

func (c *prediction) indexMounters() mounterIndex {
	index := mounterIndex{byPVC: map[finding.Ref][]finding.Ref{}, statefulSets: map[finding.Ref][]finding.Ref{}}
	for _, ref := range slices.Concat(c.workloads, c.neighbors()) {
		for _, use := range kube.PVCsOf(c.PodOf(ref)) {
			if pvc := kube.PVCRef(ref.Namespace, use.PVC); !slices.Contains(index.byPVC[pvc], ref) {
				index.byPVC[pvc] = append(index.byPVC[pvc], ref)
			}
		}
		if set, ok := c.after.Find(ref).(*appsv1.StatefulSet); ok {
			for _, template := range set.Spec.VolumeClaimTemplates {
				prefix := kube.PVCRef(ref.Namespace, template.Name+"-"+set.Name)
				index.statefulSets[prefix] = append(index.statefulSets[prefix], ref)
			}
		}
	}
	return index
}

// neighbors returns the cluster's other active workloads in the namespaces where the input has workloads.
func (c *prediction) neighbors() (refs []finding.Ref) {
	seen := map[string]bool{}
	for _, own := range c.workloads {
		if seen[own.Namespace] {
			continue
		}
		seen[own.Namespace] = true
		for _, w := range c.before.Workloads(own.Namespace) {
			if !w.Idle && !c.Has(w.Ref) && c.before.Lineage(w.Object).Workload().Ref == w.Ref {
				refs = append(refs, w.Ref)
			}
		}
	}
	return refs
}

func (index mounterIndex) candidates(pvc *corev1.PersistentVolumeClaim) []finding.Ref {
	prefix := pvc.Name[:max(0, strings.LastIndexByte(pvc.Name, '-'))]
	refs := slices.Clone(index.statefulSets[kube.PVCRef(pvc.Namespace, prefix)])
	for _, ref := range index.byPVC[snapshot.RefOf(pvc)] {
		if !slices.Contains(refs, ref) {
			refs = append(refs, ref)
		}
	}
	return refs
}

// mountersOf returns the candidates that really mount the PVC.
func (c *prediction) mountersOf(pvc *corev1.PersistentVolumeClaim, candidates []finding.Ref) (mounters []mounter) {
	for _, ref := range candidates {
		m := mounter{ref: ref, pod: c.PodOf(ref)}
		object := c.after.Find(ref)
		podName, createdByIt := "", false
		if set, ok := object.(*appsv1.StatefulSet); ok {
			podName, createdByIt = kube.PodFor(set, pvc.Name)
		}
		switch {
		case createdByIt:
			m.pod.Labels = labels.Merge(m.pod.Labels, labels.Set{appsv1.StatefulSetPodNameLabel: podName})
		case !slices.ContainsFunc(kube.PVCsOf(m.pod), func(use kube.PVCUse) bool { return use.PVC == pvc.Name }):
			continue
		case c.Has(ref) && c.byRef[ref].Hook() == "pre-install":
			// A hook that runs before the rest is installed has the PVC to itself.
			continue
		default:
			m.several = runsSeveralPods(object)
		}
		m.node, m.confined = c.onlyNode(m.pod)
		mounters = append(mounters, m)
	}
	return mounters
}

func runsSeveralPods(object kube.Object) bool {
	switch o := object.(type) {
	case *appsv1.DaemonSet:
		return true
	case *batchv1.CronJob:
		object = &batchv1.Job{Spec: o.Spec.JobTemplate.Spec}
	}
	w, _ := kube.WorkloadOf(object)
	return w.Desired > 1
}

// onlyNode reports whether the pod can run on one node at most, and returns that node if there is one.
func (c *prediction) onlyNode(pod *corev1.Pod) (node string, confined bool) {
	if c.scenario.Cluster != nil {
		switch eligible := placement.Eligible(c.after, pod); len(eligible) {
		case 0:
			return "", true
		case 1:
			return eligible[0], true
		}
	}
	if alternatives := placement.NodeRequirements(pod); len(alternatives) == 1 {
		for _, r := range alternatives[0] {
			namesNodes := r.Field || r.Key == corev1.LabelHostname
			if namesNodes && r.Operator == corev1.NodeSelectorOpIn && len(r.Values) == 1 {
				return r.Values[0], true
			}
		}
	}
	return pod.Spec.NodeName, pod.Spec.NodeName != ""
}

func listMounters(mounters []mounter) string {
	names := make([]string, len(mounters))
	for i, m := range mounters {
		names[i] = m.ref.Kind + "/" + m.ref.Name
		if m.several {
			names[i] = "several pods of " + names[i]
		}
	}
	return phrase.List(names, 5)
}
