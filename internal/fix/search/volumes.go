package search

import (
	"cmp"
	"fmt"
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/fix"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/text/nearmiss"
)

// correctPVCName points a volume at the PVC whose name is nearly that of a missing one, unless another workload uses it.
func (p *proposer) correctPVCName(name string) []candidate {
	namespace := p.Workload.Namespace
	meant, isTypo := nearmiss.Find(name, p.world.PVCs.Names(namespace))
	if !isTypo || p.world.PVCs.Get(namespace, name) != nil || p.world.UsedByAnother(p.Workload, meant) {
		return nil
	}
	return []candidate{p.editPodSpec(proposal{
		action: finding.CorrectName, cost: costTypo, field: "claimName " + name, value: meant,
		summary: fmt.Sprintf("set claimName: %s in %s", meant, p.Workload),
	}, func(spec *corev1.PodSpec) {
		for _, v := range spec.Volumes {
			if v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == name {
				v.PersistentVolumeClaim.ClaimName = meant
			}
		}
	})}
}

func (p *proposer) forUnboundPVC(name string) (candidates []candidate) {
	pvc := p.After.PVCs.Get(p.Workload.Namespace, name)
	if pvc == nil || kube.PVCBound(pvc) {
		return nil
	}
	class := volumehelpers.GetPersistentVolumeClaimClass(pvc)
	for _, pv := range p.world.PVs.All() {
		matches := volumehelpers.GetPersistentVolumeClass(pv) == class && volumehelpers.CheckAccessModes(pvc, pv)
		// A PV with another PVC's data is no fix, however well the pod would run on it.
		if matches && kube.ReleasedBy(pv, pvc) {
			candidates = append(candidates, rebindPV(pv, name))
		}
	}
	return append(candidates, p.setStorageClass(pvc, class)...)
}

// rebindPV makes a Released PV available to the new PVC of the same name. If its data is due to be deleted, the patch also retains it.
func rebindPV(pv *corev1.PersistentVolume, pvc string) candidate {
	policy := pv.Spec.PersistentVolumeReclaimPolicy
	reclaimed := kube.PVLosingData(pv)
	c := editObject(snapshot.RefOf(pv), proposal{
		action: finding.ReleaseVolume, cost: costMild, field: "claimRef",
		summary: fmt.Sprintf("bind the %s PersistentVolume %s to PVC %q again; it has the data of the earlier PVC of that name",
			pv.Status.Phase, pv.Name, pvc),
	}, func(edited *corev1.PersistentVolume) {
		edited.Spec.ClaimRef.UID = ""
		edited.Spec.ClaimRef.ResourceVersion = ""
		edited.Status.Phase = corev1.VolumeAvailable
		if reclaimed {
			edited.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimRetain
		}
	})
	if reclaimed {
		c.Summary = fmt.Sprintf("set the reclaim policy of the %s PersistentVolume %s to Retain before its data is deleted, "+
			"and bind it to PVC %q again", pv.Status.Phase, pv.Name, pvc)
		c.doubt = fmt.Sprintf("whether the reclaim policy %s has already removed the data", policy)
	}
	return c
}

// setStorageClass gives a PVC whose StorageClass does not exist one that does.
func (p *proposer) setStorageClass(pvc *corev1.PersistentVolumeClaim, class string) []candidate {
	// A StatefulSet would make its PVC again, from the same template, before the command could.
	fromTemplate := p.Workload.Kind == "StatefulSet" && kube.MadeFor(pvc.Name, p.Pod)
	if p.world.StorageClasses.Get("", class) != nil || pvc.Spec.VolumeName != "" || fromTemplate {
		return nil
	}
	replacement, c := p.replacementClass(class)
	if replacement == "" {
		return nil
	}
	return []candidate{editObject(snapshot.RefOf(pvc), proposal{
		action: finding.SetStorageClass, cost: c, field: "storageClassName", value: replacement,
		summary: fmt.Sprintf("recreate PVC %q, which holds no data yet, with StorageClass %q", pvc.Name, replacement),
	}, func(edited *corev1.PersistentVolumeClaim) {
		edited.Spec.StorageClassName = &replacement
		delete(edited.Annotations, corev1.BetaStorageClassAnnotation)
	})}
}

// replacementClass returns the StorageClass with nearly that name, the default one or the only one. It is empty if there is none.
func (p *proposer) replacementClass(missing string) (string, cost) {
	classes := p.world.StorageClasses.Names("")
	if meant, isTypo := nearmiss.Find(missing, classes); isTypo {
		return meant, costTypo
	}
	if class := p.world.DefaultStorageClass(); class != nil {
		return class.Name, costRelaxed
	}
	if len(classes) == 1 {
		return classes[0], costRelaxed
	}
	return "", 0
}

// forAttachConflict proposes ways to share a volume that attaches to one node.
func (p *proposer) forAttachConflict() (candidates []candidate) {
	conflict := p.Conflict
	anchor := p.Workload
	switch {
	case conflict.Outdated:
		candidates = p.stopOldPodsFirst(true)
	case conflict.Own:
		candidates = p.scaleDown(1)
	default:
		anchor = p.world.Lineage(conflict.Holder).Workload().Ref
	}
	// A workload's only replica has no other pod to stay beside.
	change, possible := Colocate(p.world, p.Workload, anchor, conflict.Holder)
	if possible && (!conflict.Own || p.Desired > 1) {
		candidates = append(candidates, candidate{
			Change: change, cost: costMild + 1, setting: setting{p.Workload, "podAffinity"}, value: anchor.String(),
		})
	}
	return append(candidates, p.pinToHoldersNode()...)
}

func (p *proposer) pinToHoldersNode() []candidate {
	node := p.world.Nodes.Get("", p.Conflict.Holder.Spec.NodeName)
	if node == nil || node.Labels[corev1.LabelHostname] == "" {
		return nil
	}
	return []candidate{p.editPodSpec(proposal{
		action: finding.Colocate, cost: costRelaxed + 10, field: "pinned node", value: node.Name,
		summary: fmt.Sprintf("pin %s to node %s, where PVC %q is attached; its pods then cannot follow the volume to another node",
			p.Workload, node.Name, p.Conflict.Claim),
	}, func(spec *corev1.PodSpec) {
		if spec.NodeSelector == nil {
			spec.NodeSelector = map[string]string{}
		}
		spec.NodeSelector[corev1.LabelHostname] = node.Labels[corev1.LabelHostname]
	})}
}

// Colocate makes the change that keeps a workload's pods on the node of the anchor's, which may be itself.
// A pod of the anchor, if there is one, tells its labels where the anchor is not known.
func Colocate(s *snapshot.Snapshot, workload, anchor finding.Ref, pod *corev1.Pod) (fix.Change, bool) {
	// A Job's pod is there only now and then.
	if anchor != workload && (anchor.Kind == "Job" || anchor.Kind == "CronJob") {
		return fix.Change{}, false
	}
	labels := anchorLabels(s, workload, anchor, pod)
	if len(labels) == 0 {
		return fix.Change{}, false
	}
	summary := fmt.Sprintf("run %s on the same node as %s %s, with a required podAffinity", workload, anchor.Kind, anchor.Name)
	if anchor == workload {
		summary = fmt.Sprintf("keep all the pods of %s on one node, with a required podAffinity to each other", workload)
	}
	term := corev1.PodAffinityTerm{TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: labels}}
	edit := fix.EditSpec(func(spec *corev1.PodSpec) { requirePodAffinity(spec, *term.DeepCopy()) })
	return fix.Change{Action: finding.Colocate, Summary: summary, Targets: []finding.Ref{workload}, Edit: edit}, true
}

func requirePodAffinity(spec *corev1.PodSpec, term corev1.PodAffinityTerm) {
	spec.Affinity = cmp.Or(spec.Affinity, &corev1.Affinity{})
	affinity := cmp.Or(spec.Affinity.PodAffinity, &corev1.PodAffinity{})
	affinity.RequiredDuringSchedulingIgnoredDuringExecution = append(affinity.RequiredDuringSchedulingIgnoredDuringExecution, term)
	spec.Affinity.PodAffinity = affinity
}

// anchorLabels returns labels that select the anchor's pods, and that last through its rollouts.
func anchorLabels(s *snapshot.Snapshot, workload, anchor finding.Ref, pod *corev1.Pod) map[string]string {
	var selector *metav1.LabelSelector
	switch o := s.Find(anchor).(type) {
	case *appsv1.Deployment:
		selector = o.Spec.Selector
	case *appsv1.StatefulSet:
		selector = o.Spec.Selector
		// Only one of its pods has a PVC from its templates.
		for _, use := range kube.PVCsOf(&corev1.Pod{Spec: kube.TemplateOf(s.Find(workload)).Spec}) {
			if name, templated := kube.PodFor(o, use.PVC); templated {
				selector = &metav1.LabelSelector{MatchLabels: map[string]string{appsv1.StatefulSetPodNameLabel: name}}
			}
		}
	}
	if selector != nil && len(selector.MatchLabels) > 0 {
		return selector.MatchLabels
	}
	if template := kube.TemplateOf(s.Find(anchor)); template != nil {
		return template.Labels
	}
	if pod == nil {
		return nil
	}
	labels := maps.Clone(pod.Labels)
	delete(labels, appsv1.DefaultDeploymentUniqueLabelKey)
	return labels
}
