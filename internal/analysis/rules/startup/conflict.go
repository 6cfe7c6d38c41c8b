package startup

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// detaching is how long a volume that no pod uses may take to leave its node.
const detaching = 2 * time.Minute

// holders returns the pods on other nodes that have the mount's volume, or are ahead in line for it.
func (q *inquiry) holders(m mount) []*corev1.Pod {
	if m.claim == "" || q.pod.Spec.NodeName == "" {
		return nil
	}
	rule.List(q.Pass, &q.Pods, q.pod.Namespace)
	users := slices.DeleteFunc(slices.Clone(q.PodsUsing(q.pod.Namespace, m.claim)), func(pod *corev1.Pod) bool {
		return pod.Spec.NodeName == "" || kube.PodFinished(pod) || !kube.HasMounted(pod)
	})
	// A pod that has it on this very node shows that it can be used here.
	if slices.ContainsFunc(users, func(pod *corev1.Pod) bool { return pod.Spec.NodeName == q.pod.Spec.NodeName && pod != q.pod }) {
		return nil
	}
	if users = slices.DeleteFunc(users, func(pod *corev1.Pod) bool { return pod == q.pod }); len(users) == 0 {
		return q.presumedHolders(m)
	}
	return users
}

// presumedHolders picks, of running pods whose volumes are not shown, those that most likely
// mount the claim: the pod's own replicas, or else those of the workload that the claim is named after.
func (q *inquiry) presumedHolders(m mount) (holders []*corev1.Pod) {
	if kube.MadeFor(m.claim, q.pod) {
		return nil
	}
	best := 0
	for _, pod := range q.Pods.In(q.pod.Namespace) {
		if q.Shows(pod, snapshot.PodVolumes) || pod.Spec.NodeName == "" || kube.PodFinished(pod) || !kube.HasMounted(pod) {
			continue
		}
		likeness := 0
		switch author := q.WorkloadRef(pod); {
		case author == q.author:
			likeness = math.MaxInt
		case author.Kind != "StatefulSet" && (m.claim == author.Name || strings.HasPrefix(m.claim, author.Name+"-")):
			likeness = len(author.Name)
		}
		if likeness > best {
			best, holders = likeness, nil
		}
		if likeness == best && best > 0 {
			holders = append(holders, pod)
		}
	}
	if slices.ContainsFunc(holders, func(pod *corev1.Pod) bool { return pod.Spec.NodeName == q.pod.Spec.NodeName }) {
		return nil
	}
	return holders
}

// attachedElsewhere returns the attachment that keeps the volume on another node, or nil.
func (q *inquiry) attachedElsewhere(m mount) (elsewhere *storagev1.VolumeAttachment, here bool) {
	for _, a := range q.attachments(m) {
		if a.Status.Attached && a.Spec.NodeName == q.pod.Spec.NodeName {
			return nil, true
		}
		if a.Status.Attached {
			elsewhere = a
		}
	}
	return elsewhere, false
}

// attachable asks for what tells whether the volume is attached to a node, and says so.
func (q *inquiry) attachable(m mount) (attachable, certain bool) {
	if m.pv == nil || (m.driver == "" && !q.Shows(m.pv, snapshot.Spec)) {
		rule.GetOptional(q.Pass, &q.StorageClasses, "", volumehelpers.GetPersistentVolumeClaimClass(m.pvc))
	}
	rule.GetOptional(q.Pass, &q.CSIDrivers, "", placement.Driver(q.Snapshot, m.pvc))
	return placement.Attachable(q.Snapshot, m.pvc)
}

func (q *inquiry) inferConflict(m mount) *rule.Verdict {
	if m.pvc == nil || !placement.SingleNode(q.Snapshot, m.pvc) {
		return nil
	}
	holders := q.holders(m)
	attachable, certain := q.attachable(m)
	elsewhere, here := q.attachedElsewhere(m)
	if here || (elsewhere == nil && (!attachable || len(holders) == 0)) {
		return nil
	}
	v := q.start(cause.VolumeMultiAttach)
	v.Cite(q.pod, "has started nothing on %s%s", q.nodeName(), q.For(v.Since))
	q.multiAttach(v, m, message.Fact{})
	switch {
	case elsewhere != nil && len(holders) == 0:
		v.AllowTime(detaching, "%s is being detached from %s", m, elsewhere.Spec.NodeName)
	case elsewhere == nil && !certain:
		v.LimitConfidence(finding.Likely)
		v.AllowTime(detaching, "its volumes are being mounted")
		v.ToConfirm(q.Kubectl.Command("", "get", "volumeattachments"))
	}
	return v
}

func (q *inquiry) multiAttach(v *rule.Verdict, m mount, said message.Fact) {
	v.Severity = finding.Critical
	q.blameMount(v, m)
	holders := q.holders(m)
	if named := q.Pods.Get(q.pod.Namespace, said.Name); len(holders) == 0 && named != nil && named != q.pod {
		holders = []*corev1.Pod{named}
	}
	elsewhere, _ := q.attachedElsewhere(m)
	if elsewhere != nil {
		v.Cite(elsewhere, "volume %s is attached to %s", m.volumeName(), elsewhere.Spec.NodeName)
	}
	switch {
	case len(holders) > 0:
		q.heldByPods(v, m, holders)
	case said.Name != "":
		v.SetSummary("%s can be attached to one node only, and pod %s uses it on another", m, said.Name)
		v.ToConfirm(q.Kubectl.Command(q.pod.Namespace, "get", "pods", "-o", "wide"))
		v.AddFix(finding.Restarts, "if that is the old pod of a rollout, set strategy Recreate on %s; else run both on one node, or use %s", q.author, sharedStorage(m))
	case said.Sign == message.OnTheNode:
		v.SetSummary("%s cannot be used on %s: %s", m, q.nodeName(), said.Means)
		v.AddDetail("the error: %s", phrase.Quote(said.Detail))
		v.AddFix(finding.Safe, "find which machine has the volume, and whether anything there still writes to it").WithCommands(q.Kubectl.Command("", "get", "volumeattachments"))
		v.AddFix(finding.Destructive, "%s", said.Remedy)
	default:
		q.leftBehind(v, m, elsewhere)
	}
}

func (q *inquiry) heldByPods(v *rule.Verdict, m mount, holders []*corev1.Pod) {
	first := holders[0]
	var owners []string
	var gone time.Time
	leaving := true
	for _, pod := range holders {
		if owner := q.WorkloadRef(pod); !slices.Contains(owners, owner.Kind+"/"+owner.Name) {
			owners = append(owners, owner.Kind+"/"+owner.Name)
		}
		leaving, gone = leaving && pod.DeletionTimestamp != nil, kube.Newest(gone, kube.TimeOf(pod.DeletionTimestamp))
	}
	there := "another node"
	if first.Spec.NodeName != "" {
		there = first.Spec.NodeName
	}
	mode := accessMode(m)
	switch mode {
	case corev1.ReadWriteOnce, corev1.ReadWriteOncePod:
		v.SetSummary("%s is %s and in use on %s by %s", m, mode, there, phrase.List(owners, 3))
	case "":
		v.SetSummary("%s can be attached to one node only, and is in use on %s by %s", m, there, phrase.List(owners, 3))
	default:
		v.SetSummary("%s is %s, but the disk behind it attaches to one node only, and is in use on %s by %s", m, mode, there, phrase.List(owners, 3))
		v.AddDetail("an access mode is only what the claim asks for, and does not make a block device shareable")
	}
	if snapshot.IsSimulated(q.pod) {
		v.AddDetail("a pod of %s may be put on %s, and such a volume attaches to one node at a time", q.author, q.nodeName())
	} else {
		v.AddDetail("pod %s was put on %s, and such a volume attaches to one node at a time", q.pod.Name, q.nodeName())
	}
	switch {
	case !q.Shows(first, snapshot.PodVolumes) && len(kube.PVCsOf(first)) == 0:
		v.LimitConfidence(finding.Likely)
		v.Cite(first, "%s runs on %s", first.Name, there)
		v.AddDetail("that %s mounts it is inferred from the names", first.Name)
		v.ToConfirm(q.Kubectl.On("describe", kube.PVCRef(q.pod.Namespace, m.claim)))
		if mode != "" {
			v.Cite(m.pvc, "%s is %s", m.claim, mode)
		}
	case mode != "":
		v.Cite(m.pvc, "%s, mounted by %s on %s", mode, phrase.List(kube.Names(holders), 3), there)
	}
	switch {
	case leaving:
		v.AllowTime(gone.Add(q.Thresholds.Deleted).Sub(v.Since), "%s, which has its volume, is stopping", first.Name)
		v.Behind = append(v.Behind, snapshot.RefOf(first))
		v.AddDetail("%s was deleted%s and has not ended", first.Name, q.Ago(kube.DeletedAt(first)))
		v.AddFix(finding.Safe, "find why %s does not end; the volume is released when it does", first.Name)
		return
	case q.WorkloadRef(first) != q.author:
		v.AddFix(finding.Restarts, "run %s on the same node as %s, with a required podAffinity over %s", q.author, owners[0], corev1.LabelHostname).WithAction(finding.Colocate)
	case first.Labels[appsv1.DefaultDeploymentUniqueLabelKey] != q.pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]:
		v.AddDetail("that is its own old pod, which a rolling update stops only once the new one is ready, so the rollout blocks itself")
		v.AddFix(finding.Restarts, "set strategy Recreate on %s, so that the old pod stops first", q.author).WithAction(finding.SetStrategy).
			WithCommands(q.Kubectl.On("patch", q.author, "--type=merge", "-p", `{"spec":{"strategy":{"type":"Recreate","rollingUpdate":null}}}`))
	default:
		v.AddFix(finding.Restarts, "run one replica of %s, or give each its own claim in a StatefulSet", q.author).WithAction(finding.SetReplicas)
	}
	v.AddFix(finding.Restarts, "move to %s, or drop the mount from %s", sharedStorage(m), q.author)
}

// accessMode returns the widest access mode of a mount's claim, or nothing if that is not known.
func accessMode(m mount) corev1.PersistentVolumeAccessMode {
	if m.pvc == nil {
		return ""
	}
	modes := slices.Concat(m.pvc.Spec.AccessModes, m.pvc.Status.AccessModes)
	if len(modes) == 0 && m.pv != nil {
		modes = m.pv.Spec.AccessModes
	}
	for _, mode := range []corev1.PersistentVolumeAccessMode{corev1.ReadWriteMany, corev1.ReadWriteOnce, corev1.ReadOnlyMany, corev1.ReadWriteOncePod} {
		if slices.Contains(modes, mode) {
			return mode
		}
	}
	return ""
}

// sharedStorage names what lets pods on several nodes use the data.
func sharedStorage(m mount) string {
	if mode := accessMode(m); mode == corev1.ReadWriteOnce || mode == corev1.ReadWriteOncePod {
		return "a ReadWriteMany claim"
	}
	return "a StorageClass whose volumes several nodes can mount, such as a file share"
}

// leftBehind is for a volume that is still attached to a node on which no known pod uses it.
func (q *inquiry) leftBehind(v *rule.Verdict, m mount, attachment *storagev1.VolumeAttachment) {
	if attachment == nil {
		v.SetSummary("%s is still attached to another node, and can be attached to only one", m)
		v.ToConfirm(q.Kubectl.Command("", "get", "volumeattachments"), q.Kubectl.Command(q.pod.Namespace, "get", "pods", "-o", "wide"))
		v.AddFix(finding.Restarts, "find the pod that uses it there, and stop that")
		v.AddFix(finding.Destructive, "if that node is certainly powered off, taint it %s so that Kubernetes detaches its volumes", corev1.TaintNodeOutOfService)
		return
	}
	old := attachment.Spec.NodeName
	v.SetSummary("%s is still attached to node %s, and can be attached to only one", m, old)
	if failure := attachment.Status.DetachError; failure != nil {
		v.AddDetail("detaching fails: %s", phrase.Quote(message.Innermost(failure.Message)))
		v.AddFix(finding.Safe, "mend what driver %s reports", attachment.Spec.Attacher)
	}
	if node := rule.GetOptional(q.Pass, &q.Nodes, "", old); node != nil && kube.NodeCondition(node, corev1.NodeReady).Status != corev1.ConditionTrue {
		v.AddDetail("node %s is not ready, so it cannot confirm that the volume is unmounted", old)
		v.AddFix(finding.Safe, "bring %s back, or find out whether it is powered off", old).WithCommands(q.Kubectl.On("describe", kube.NodeRef(old)))
		v.AddFix(finding.Destructive, "once %s is certainly powered off, mark it out of service, which detaches its volumes", old).WithCommands(outOfService(q.Pass, old))
		return
	}
	v.AddFix(finding.Safe, "check on %s whether the volume is still mounted, and read the log of driver %s", old, phrase.Or(attachment.Spec.Attacher, "that attached it")).WithCommands(q.Kubectl.On("describe", snapshot.RefOf(attachment)))
	v.AddFix(finding.Destructive, "once nothing on %s writes to it, delete the attachment so that the driver detaches it", old).WithCommands(q.Kubectl.On("delete", snapshot.RefOf(attachment)))
}

func outOfService(p *rule.Pass, node string) string {
	return p.Kubectl.On("taint", kube.NodeRef(node), fmt.Sprintf("%s=nodeshutdown:%s", corev1.TaintNodeOutOfService, corev1.TaintEffectNoExecute))
}
