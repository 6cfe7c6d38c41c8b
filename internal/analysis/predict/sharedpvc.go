package predict

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/analysis/correlate"
	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/fix"
	"github.com/whystuck/whystuck/internal/fix/search"
	"github.com/whystuck/whystuck/internal/kube"
)

// sharedPVC is a PVC that only one node, or one pod, can use at a time, and that several pods mount.
type sharedPVC struct {
	pvc      *corev1.PersistentVolumeClaim
	mounters []mounter
	// anchor is the mounter that keeps the PVC, and conflicting are the input's workloads that may be stuck behind it.
	anchor      mounter
	conflicting []mounter
	// singlePod is true for ReadWriteOncePod.
	singlePod bool
	// certain is false if the storage may turn out to be usable from several nodes.
	certain bool
}

// diagnoseSharedPVCs finds single-node PVCs whose pods nothing keeps together. The simulation may be lucky, and miss that.
func (c *prediction) diagnoseSharedPVCs(p *rule.Pass, earlier []correlate.Diagnosis) (all []correlate.Diagnosis) {
	blamed := map[finding.Ref]bool{}
	for _, d := range earlier {
		blamed[d.Culprit] = true
	}
	index := c.indexMounters()
	for _, pvc := range slices.Concat(c.after.PVCs.All(), c.futurePVCs()) {
		candidates := index.candidates(pvc)
		if len(candidates) == 0 || blamed[snapshot.RefOf(pvc)] {
			continue
		}
		shared := c.findConflicts(pvc, candidates)
		for _, m := range shared.conflicting {
			all = append(all, c.explainSharedPVC(p, shared, m))
		}
	}
	return all
}

// futurePVCs returns the PVCs that the input's StatefulSets will create for their first pods. Those are the ones that others mount.
func (c *prediction) futurePVCs() (pvcs []*corev1.PersistentVolumeClaim) {
	for _, ref := range c.workloads {
		if set, ok := c.after.Find(ref).(*appsv1.StatefulSet); ok {
			pvcs = append(pvcs, firstPVCs(set)...)
		}
	}
	return slices.DeleteFunc(pvcs, func(pvc *corev1.PersistentVolumeClaim) bool { return c.after.PVCs.Get(pvc.Namespace, pvc.Name) != nil })
}

func (c *prediction) findConflicts(pvc *corev1.PersistentVolumeClaim, candidates []finding.Ref) sharedPVC {
	singleNode, certain := c.after.StorageOf(c.asBound(pvc)).Exclusive()
	shared := sharedPVC{pvc: pvc, certain: certain, singlePod: kube.SinglePod(pvc)}
	if !singleNode && !shared.singlePod {
		return shared
	}
	shared.mounters = c.mountersOf(pvc, candidates)
	// Jobs finish, so among themselves they take turns.
	longRunning := slices.DeleteFunc(slices.Clone(shared.mounters), mounter.isBatch)
	onePod := len(shared.mounters) == 1 && !shared.mounters[0].several
	if len(longRunning) == 0 || onePod {
		return shared
	}

	// The anchor is always running, and leaves the fewest workloads to move.
	shared.anchor = slices.MinFunc(longRunning, func(a, b mounter) int {
		return len(strays(shared.mounters, a)) - len(strays(shared.mounters, b))
	})
	if shared.singlePod {
		keepsPVC := func(m mounter) bool { return m.ref == shared.anchor.ref && !m.several }
		shared.conflicting = slices.DeleteFunc(slices.Clone(shared.mounters), keepsPVC)
	} else {
		shared.conflicting = strays(shared.mounters, shared.anchor)
	}
	shared.conflicting = slices.DeleteFunc(shared.conflicting, func(m mounter) bool { return !c.Has(m.ref) })
	return shared
}

// asBound returns a copy of the PVC with the StorageClass and the PV that it would get.
func (c *prediction) asBound(pvc *corev1.PersistentVolumeClaim) *corev1.PersistentVolumeClaim {
	pvc = pvc.DeepCopy()
	if class := c.after.DefaultStorageClass(); class != nil && pvc.Spec.StorageClassName == nil {
		pvc.Spec.StorageClassName = &class.Name
	}
	if pvc.Spec.VolumeName != "" {
		return pvc
	}
	// A PV of its class in the input is most likely meant for it.
	for _, pv := range c.after.PVs.All() {
		if c.Has(snapshot.RefOf(pv)) && pv.Spec.StorageClassName == ptr.Deref(pvc.Spec.StorageClassName, "") {
			pvc.Spec.VolumeName = pv.Name
			break
		}
	}
	return pvc
}

func (c *prediction) explainSharedPVC(p *rule.Pass, shared sharedPVC, stuck mounter) correlate.Diagnosis {
	pvc := shared.pvc
	d := newDiagnosis(p, c.byRef[stuck.ref], cause.VolumeMultiAttach)
	d.Severity = finding.Critical
	d.SetSharedCulprit(snapshot.RefOf(pvc))
	d.Cite(pvc, "PVC %s is %s", pvc.Name, pvc.Spec.AccessModes[0])
	if shared.singlePod {
		d.Cause = cause.ClaimInUse
		d.SetSummary("PVC %q is ReadWriteOncePod, and is mounted by %s", pvc.Name, listMounters(shared.mounters))
		d.AddFix(finding.Restarts, "give each pod its own PVC, or use ReadWriteOnce and keep the pods on one node")
		return d
	}

	d.Confidence = finding.Likely
	d.SetSummary("PVC %q is ReadWriteOnce and shared by %s, and nothing keeps them on one node", pvc.Name, listMounters(shared.mounters))
	d.AddDetail("such a volume attaches to one node at a time, so a pod on any other node stays in ContainerCreating")
	var changes []fix.Change
	for _, m := range shared.conflicting {
		if m.prefersPodAffinity() {
			d.AddDetail("the pod affinity of %s is only preferred, so the scheduler may ignore it", m.ref)
		}
		if change, ok := search.Colocate(c.after, m.ref, shared.anchor.ref, nil); ok && m.ref.Kind != "DaemonSet" {
			changes = append(changes, change)
		}
	}
	if !shared.certain {
		d.AddDetail("this does not apply if its StorageClass provides a network share or local storage")
	}
	if len(changes) == len(shared.conflicting) {
		d.Fixes = search.Problem{Scenario: c.scenario, Unapplied: c.inInput}.Offer(changes...)
	}
	d.AddFix(finding.Restarts, "make PVC %q ReadWriteMany, with a StorageClass that supports it, or remove the mount where it is not needed", pvc.Name)
	return d
}
