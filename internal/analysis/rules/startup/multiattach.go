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
	"github.com/whystuck/whystuck/internal/evidence/graph"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// holders returns the pods on other nodes that have the volume which this pod waits for.
func (c *checker) holders(m mount) []*corev1.Pod {
	if m.pvcName == "" || c.pod.Spec.NodeName == "" {
		return nil
	}
	rule.List(c.Pass, &c.Pods, c.pod.Namespace)
	users := graph.Mounts.To(c.Snapshot, kube.PVCRef(c.pod.Namespace, m.pvcName))
	holders := podsWhere(users, func(pod *corev1.Pod) bool { return pod != c.pod && holdsVolumes(pod) })
	if len(holders) == 0 {
		holders = c.presumedHolders(m)
	}
	// A pod that has the volume on this very node shows that it can be used here.
	if slices.ContainsFunc(holders, func(pod *corev1.Pod) bool { return pod.Spec.NodeName == c.pod.Spec.NodeName }) {
		return nil
	}
	return holders
}

func holdsVolumes(pod *corev1.Pod) bool {
	return pod.Spec.NodeName != "" && !kube.PodFinished(pod) && kube.HasMounted(pod)
}

// presumedHolders picks, of the running pods whose volumes are not known, those most likely to mount the PVC.
func (c *checker) presumedHolders(m mount) (holders []*corev1.Pod) {
	if kube.MadeFor(m.pvcName, c.pod) {
		return nil
	}
	best := 0
	for _, pod := range c.Pods.In(c.pod.Namespace) {
		if c.Shows(pod, snapshot.PodVolumes) || !holdsVolumes(pod) {
			continue
		}
		score := c.holderScore(pod, m.pvcName)
		if score > best {
			best = score
			holders = nil
		}
		if score == best && score > 0 {
			holders = append(holders, pod)
		}
	}
	return holders
}

// holderScore is highest for the waiting pod's own replicas, and then for the workload whose name is the longest prefix of the PVC's.
func (c *checker) holderScore(pod *corev1.Pod, pvcName string) int {
	workload := c.WorkloadRef(pod)
	if workload == c.workload {
		return math.MaxInt
	}
	if workload.Kind != "StatefulSet" && strings.HasPrefix(pvcName+"-", workload.Name+"-") {
		return len(workload.Name)
	}
	return 0
}

// attachedElsewhere returns the VolumeAttachment that keeps the volume on another node, or says that it is attached here.
func (c *checker) attachedElsewhere(m mount) (elsewhere *storagev1.VolumeAttachment, here bool) {
	for _, attachment := range c.attachments(m) {
		if !attachment.Status.Attached {
			continue
		}
		if attachment.Spec.NodeName == c.pod.Spec.NodeName {
			return nil, true
		}
		elsewhere = attachment
	}
	return elsewhere, false
}

// attachable reports whether the volume has to be attached to a node, and asks for the objects that tell.
func (c *checker) attachable(m mount) (attachable, certain bool) {
	driverUnknown := m.pv == nil || (m.driver == "" && !c.Shows(m.pv, snapshot.Spec))
	if driverUnknown {
		rule.GetOptional(c.Pass, &c.StorageClasses, "", volumehelpers.GetPersistentVolumeClaimClass(m.pvc))
	}
	rule.GetOptional(c.Pass, &c.CSIDrivers, "", c.StorageOf(m.pvc).Driver())
	return c.StorageOf(m.pvc).Attachable()
}

// looksLikeMultiAttach recognises an attach error in a driver's own words, for a disk that another node has.
func (c *checker) looksLikeMultiAttach(m mount, fact message.Fact) bool {
	elsewhere, _ := c.attachedElsewhere(m)
	unknownAttachError := fact.Cause == cause.VolumeAttach && fact.Means == ""
	if elsewhere == nil || !unknownAttachError {
		return false
	}
	return m.pvc == nil || c.StorageOf(m.pvc).SingleNode()
}

func (c *checker) inferMultiAttach(m mount) *rule.Verdict {
	if m.pvc == nil || !c.StorageOf(m.pvc).SingleNode() {
		return nil
	}
	hasHolders := len(c.holders(m)) > 0
	attachable, certain := c.attachable(m)
	elsewhere, here := c.attachedElsewhere(m)
	inUseElsewhere := elsewhere != nil || (attachable && hasHolders)
	if here || !inUseElsewhere {
		return nil
	}
	v := c.newVerdict(cause.VolumeMultiAttach)
	v.Cite(c.pod, "has started no container on %s%s", c.nodeTitle(), c.For(v.Since))
	c.explainMultiAttach(v, m, message.Fact{})
	switch {
	case elsewhere != nil && !hasHolders:
		v.AllowTime(transient, "%s is being detached from %s", m, elsewhere.Spec.NodeName)
	case elsewhere == nil && !certain:
		v.LimitConfidence(finding.Likely)
		v.AllowTime(transient, "its volumes are being mounted")
		v.ToConfirm(c.listAttachmentsCommand())
	}
	return v
}

// explainMultiAttach says what has the volume. The fact is empty if no message reports the conflict.
func (c *checker) explainMultiAttach(v *rule.Verdict, m mount, fact message.Fact) {
	v.Severity = finding.Critical
	c.blamePVC(v, m)
	holders := c.holders(m)
	named := c.Pods.Get(c.pod.Namespace, fact.Name)
	if len(holders) == 0 && named != nil && named != c.pod {
		holders = []*corev1.Pod{named}
	}
	elsewhere, _ := c.attachedElsewhere(m)
	if elsewhere != nil {
		v.Cite(elsewhere, "volume %s is attached to %s", m.pvName(), elsewhere.Spec.NodeName)
	}
	listPods := c.Kubectl.Command(c.pod.Namespace, "get", "pods", "-o", "wide")
	switch {
	case len(holders) > 0:
		c.describeHolders(v, m, holders)
		c.addHolderFixes(v, m, holders)
	case fact.Name != "":
		v.SetSummary("%s can be attached to one node only, and pod %s uses it on another", m, fact.Name)
		v.ToConfirm(listPods)
		v.AddFix(finding.Restarts, "if that is the old pod of a rollout, set strategy Recreate on %s; otherwise run both on one node, or use %s",
			c.workload, sharedStorage(m))
	case fact.Sign == message.OnTheNode:
		summarize(v, fmt.Sprintf("%s cannot be used on %s", m, c.nodeTitle()), fact)
		v.AddFix(finding.Safe, "find which machine has the volume, and whether anything there still writes to it").
			WithCommands(c.listAttachmentsCommand())
		v.AddFix(finding.Destructive, "%s", fact.Remedy)
	case elsewhere != nil:
		c.explainStaleAttachment(v, m, elsewhere)
	default:
		v.SetSummary("%s is still attached to another node, and can be attached to only one", m)
		v.ToConfirm(c.listAttachmentsCommand(), listPods)
		v.AddFix(finding.Restarts, "find the pod that uses it there, and stop that pod")
		v.AddFix(finding.Destructive, "if you are sure that the other node is powered off, taint it %s so that Kubernetes detaches its volumes",
			corev1.TaintNodeOutOfService)
	}
}

// workloadsOf gives "Deployment shop/web" for each workload that the pods belong to.
func (c *checker) workloadsOf(pods ...*corev1.Pod) (names []string) {
	for _, pod := range pods {
		if name := c.WorkloadRef(pod).String(); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func (c *checker) describeHolders(v *rule.Verdict, m mount, holders []*corev1.Pod) {
	holder := holders[0]
	otherNode := phrase.Or(holder.Spec.NodeName, "another node")
	inUse := fmt.Sprintf("in use on %s by %s", otherNode, phrase.List(c.workloadsOf(holders...), 3))
	mode := m.accessMode()
	switch mode {
	case corev1.ReadWriteOnce, corev1.ReadWriteOncePod:
		v.SetSummary("%s is %s and %s", m, mode, inUse)
	case "":
		v.SetSummary("%s can be attached to one node only, and is %s", m, inUse)
	default:
		v.SetSummary("%s is %s, but the disk behind it attaches to one node only, and is %s", m, mode, inUse)
		v.AddDetail("an access mode is only what the PVC asks for, and does not make a block device shareable")
	}
	placed := fmt.Sprintf("Pod %s was scheduled", c.pod.Name)
	if snapshot.IsSimulated(c.pod) {
		placed = fmt.Sprintf("A pod of %s may be scheduled", c.workload)
	}
	v.AddDetail("%s on %s, and such a volume attaches to one node at a time", placed, c.nodeTitle())

	presumed := !c.Shows(holder, snapshot.PodVolumes) && len(kube.PVCsOf(holder)) == 0
	if presumed {
		v.LimitConfidence(finding.Likely)
		v.Cite(holder, "%s runs on %s", holder.Name, otherNode)
		v.AddDetail("the volumes of %s are not shown, but the names suggest that it mounts this PVC", holder.Name)
		v.ToConfirm(c.Kubectl.On("describe", kube.PVCRef(c.pod.Namespace, m.pvcName)))
	}
	switch {
	case mode == "":
	case presumed:
		v.Cite(m.pvc, "%s is %s", m.pvcName, mode)
	default:
		v.Cite(m.pvc, "%s, mounted by %s on %s", mode, phrase.List(kube.Names(holders), 3), otherNode)
	}
}

// terminatingUntil returns when the last of the pods' grace periods ends, if all of them are being deleted.
func terminatingUntil(pods []*corev1.Pod) (deadline time.Time, all bool) {
	for _, pod := range pods {
		if pod.DeletionTimestamp == nil {
			return time.Time{}, false
		}
		deadline = kube.Newest(deadline, pod.DeletionTimestamp.Time)
	}
	return deadline, true
}

func (c *checker) addHolderFixes(v *rule.Verdict, m mount, holders []*corev1.Pod) {
	holder := holders[0]
	if deadline, all := terminatingUntil(holders); all {
		v.AllowTime(deadline.Add(c.Thresholds.Deleted).Sub(v.Since), "%s, which has its volume, is stopping", holder.Name)
		v.Behind = append(v.Behind, snapshot.RefOf(holder))
		v.AddDetail("%s was deleted%s and is still Terminating", holder.Name, c.Ago(kube.DeletedAt(holder)))
		v.AddFix(finding.Safe, "find why %s does not stop; the volume is released when it does", holder.Name)
		return
	}
	const revision = appsv1.DefaultDeploymentUniqueLabelKey
	switch {
	case c.WorkloadRef(holder) != c.workload:
		v.AddFix(finding.Restarts, "run %s on the same node as %s, with a required podAffinity on %s",
			c.workload, c.workloadsOf(holder)[0], corev1.LabelHostname).WithAction(finding.Colocate)
	case holder.Labels[revision] != c.pod.Labels[revision]:
		const recreate = `{"spec":{"strategy":{"type":"Recreate","rollingUpdate":null}}}`
		v.AddDetail("its own old pod has the volume, and a rolling update stops that only once the new one is ready, so the rollout blocks itself")
		v.AddFix(finding.Restarts, "set strategy Recreate on %s, so that the old pod stops first", c.workload).
			WithAction(finding.SetStrategy).
			WithCommands(c.Kubectl.On("patch", c.workload, "--type=merge", "-p", recreate))
	default:
		v.AddFix(finding.Restarts, "run one replica of %s, or use a StatefulSet to give each its own PVC", c.workload).
			WithAction(finding.SetReplicas)
	}
	v.AddFix(finding.Restarts, "move to %s, or remove the mount from %s", sharedStorage(m), c.workload)
}

// sharedStorage names what would let pods on several nodes use the data.
func sharedStorage(m mount) string {
	if mode := m.accessMode(); mode != "" && kube.SingleNode(mode) {
		return "a ReadWriteMany PVC"
	}
	return "a StorageClass whose volumes several nodes can mount, such as a file share"
}

// explainStaleAttachment is for a volume that is still attached to a node on which no known pod uses it.
func (c *checker) explainStaleAttachment(v *rule.Verdict, m mount, attachment *storagev1.VolumeAttachment) {
	oldNode := attachment.Spec.NodeName
	driver := strings.TrimSpace("CSI driver " + attachment.Spec.Attacher)
	v.SetSummary("%s is still attached to node %s, and can be attached to only one", m, oldNode)
	if err := attachment.Status.DetachError; err != nil {
		v.AddDetail("detaching fails: %s", phrase.Quote(message.Innermost(err.Message)))
		v.AddFix(finding.Safe, "fix the error that the %s reports", driver)
	}
	node := rule.GetOptional(c.Pass, &c.Nodes, "", oldNode)
	if node != nil && !kube.NodeReady(node) {
		v.AddDetail("node %s is not ready, so it cannot confirm that the volume is unmounted", oldNode)
		v.AddFix(finding.Safe, "bring %s back, or find out whether it is powered off", oldNode).
			WithCommands(c.Kubectl.On("describe", kube.NodeRef(oldNode)))
		v.AddFix(finding.Destructive, "once you are sure that %s is powered off, mark it out of service, which detaches its volumes", oldNode).
			WithCommands(outOfServiceCommand(c.Pass, oldNode))
		return
	}
	v.AddFix(finding.Safe, "check on %s whether the volume is still mounted, and read the log of the %s", oldNode, driver).
		WithCommands(c.Kubectl.On("describe", snapshot.RefOf(attachment)))
	v.AddFix(finding.Destructive, "once nothing on %s writes to it, delete the VolumeAttachment so that the driver detaches it", oldNode).
		WithCommands(c.Kubectl.On("delete", snapshot.RefOf(attachment)))
}
