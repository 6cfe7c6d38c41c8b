package search

import (
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/fix"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/text/nearmiss"
)

func (b *block) misnamedClaim(name string) moves {
	meant, found := nearmiss.Find(name, b.world.PVCs.Names(b.Workload.Namespace))
	if !found || b.world.PVCs.Get(b.Workload.Namespace, name) != nil || b.world.UsedByAnother(b.Workload, meant) {
		return nil
	}
	return moves{b.spec(finding.CorrectName, slip, "claim "+name, func(spec *corev1.PodSpec) {
		for _, v := range spec.Volumes {
			if v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == name {
				v.PersistentVolumeClaim.ClaimName = meant
			}
		}
	}, "set claimName: %s in %s", meant, b.Workload)}
}

func (b *block) unboundClaim(name string) (options moves) {
	claim := b.After.PVCs.Get(b.Workload.Namespace, name)
	if claim == nil || placement.Bound(claim) {
		return nil
	}
	class := volumehelpers.GetPersistentVolumeClaimClass(claim)
	for _, volume := range b.world.PVs.All() {
		// A volume with another PVC's data is no fix, however well the pod would run on it.
		if kube.ReleasedBy(volume, claim) && volumehelpers.GetPersistentVolumeClass(volume) == class && volumehelpers.CheckAccessModes(claim, volume) {
			options = append(options, edit(snapshot.RefOf(volume), finding.ReleaseVolume, mild, "claim", func(v *corev1.PersistentVolume) {
				v.Spec.ClaimRef.UID, v.Spec.ClaimRef.ResourceVersion, v.Status.Phase = "", "", corev1.VolumeAvailable
			}, "bind the Released volume %s to PVC %q again; it has the data of the earlier PVC of that name", volume.Name, name))
		}
	}
	// A StatefulSet would make its claim again, from the same template, before the command could.
	if b.world.StorageClasses.Get("", class) != nil || claim.Spec.VolumeName != "" || (b.Workload.Kind == "StatefulSet" && kube.MadeFor(name, b.Pod)) {
		return options
	}
	classes := b.world.StorageClasses.Names("")
	meant, price := "", loose
	if slipped, found := nearmiss.Find(class, classes); found {
		meant, price = slipped, slip
	} else if standard := placement.DefaultClass(b.world); standard != nil {
		meant = standard.Name
	} else if len(classes) == 1 {
		meant = classes[0]
	} else {
		return options
	}
	return append(options, edit(snapshot.RefOf(claim), finding.SetStorageClass, price, "class", func(c *corev1.PersistentVolumeClaim) {
		c.Spec.StorageClassName = &meant
		delete(c.Annotations, corev1.BetaStorageClassAnnotation)
	}, "give claim %q, which holds no data yet, storage class %q", name, meant))
}

// conflict proposes ways to share a volume that attaches to one node.
func (b *block) conflict() (options moves) {
	c := b.Conflict
	anchor := b.Workload
	switch {
	case c.Outdated:
		options = b.oldPodsFirst(true)
	case !c.Own:
		anchor = b.world.Lineage(c.Holder).Workload().Ref
	default:
		options = b.fewer(1)
	}
	if change, ok := Colocate(b.world, b.Workload, anchor, c.Holder); ok && (!c.Own || b.Desired > 1) {
		options = append(options, move{Change: change, cost: mild + 1, key: b.Workload.String() + " beside"})
	}
	node := b.world.Nodes.Get("", c.Holder.Spec.NodeName)
	if node == nil || node.Labels[corev1.LabelHostname] == "" {
		return options
	}
	return append(options, b.spec(finding.Colocate, loose+10, "pin", func(spec *corev1.PodSpec) {
		if spec.NodeSelector == nil {
			spec.NodeSelector = map[string]string{}
		}
		spec.NodeSelector[corev1.LabelHostname] = node.Labels[corev1.LabelHostname]
	}, "pin %s to node %s, where claim %q is attached; it then cannot follow the volume elsewhere", b.Workload, node.Name, c.Claim))
}

// Colocate makes the change that keeps a workload's pods on the node of the anchor's, which may be itself.
// A pod of the anchor, if there is one, tells its labels where the anchor is not known.
func Colocate(s *snapshot.Snapshot, workload, anchor finding.Ref, pod *corev1.Pod) (fix.Change, bool) {
	var labels map[string]string
	switch o := s.Find(anchor).(type) {
	case *appsv1.Deployment:
		labels = selected(o.Spec.Selector)
	case *appsv1.StatefulSet:
		labels = selected(o.Spec.Selector)
		// Only one of its pods has such a claim.
		for _, use := range kube.PVCsOf(&corev1.Pod{Spec: kube.TemplateOf(s.Find(workload)).Spec}) {
			if name, own := kube.PodFor(o, use.PVC); own {
				labels = map[string]string{appsv1.StatefulSetPodNameLabel: name}
			}
		}
	}
	if template := kube.TemplateOf(s.Find(anchor)); len(labels) == 0 && template != nil {
		labels = template.Labels
	} else if len(labels) == 0 && pod != nil {
		labels = maps.Clone(pod.Labels)
		delete(labels, appsv1.DefaultDeploymentUniqueLabelKey)
	}
	// A Job's pod is there only now and then.
	if len(labels) == 0 || (anchor != workload && slices.Contains([]string{"Job", "CronJob"}, anchor.Kind)) {
		return fix.Change{}, false
	}
	summary := "run " + workload.String() + " beside " + anchor.Kind + " " + anchor.Name + ", with a required podAffinity"
	if anchor == workload {
		summary = "keep all the pods of " + workload.String() + " on one node, with a required podAffinity to each other"
	}
	return fix.Change{Action: finding.Colocate, Summary: summary, Targets: []finding.Ref{workload}, Edit: fix.EditSpec(func(spec *corev1.PodSpec) {
		if spec.Affinity == nil {
			spec.Affinity = &corev1.Affinity{}
		}
		if spec.Affinity.PodAffinity == nil {
			spec.Affinity.PodAffinity = &corev1.PodAffinity{}
		}
		required, _ := termLists(spec, false)
		*required = append(*required, corev1.PodAffinityTerm{TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: labels}})
	})}, true
}

func selected(selector *metav1.LabelSelector) map[string]string {
	if selector == nil {
		return nil
	}
	return selector.MatchLabels
}
