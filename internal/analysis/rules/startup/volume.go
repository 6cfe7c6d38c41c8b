package startup

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/analysis/rules/config"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// mount is one of the pod's volumes, with as much of what backs it as is known.
type mount struct {
	// name is the pod's name for it, or else the PersistentVolume's.
	name   string
	claim  string
	pvc    *corev1.PersistentVolumeClaim
	pv     *corev1.PersistentVolume
	driver string
	// byVolume is true if name is the PersistentVolume's although the claim was not seen.
	byVolume bool
}

func (m mount) String() string {
	switch {
	case m.byVolume, m.claim != "" && m.pvc != nil && m.pvc.Spec.VolumeName == m.name:
		return fmt.Sprintf("volume %s (claim %q)", m.name, m.claim)
	case m.claim != "":
		return fmt.Sprintf("claim %q", m.claim)
	case m.name != "":
		return fmt.Sprintf("volume %q", m.name)
	}
	return "a volume"
}

func (m mount) volumeName() string {
	if m.pvc != nil {
		return m.pvc.Spec.VolumeName
	}
	if m.claim == "" || m.byVolume {
		return m.name
	}
	return ""
}

func (q *inquiry) claimMount(name, claim string) mount {
	m := mount{name: name, claim: claim, pvc: rule.Get(q.Pass, &q.PVCs, q.pod.Namespace, claim)}
	if m.pv = rule.GetOptional(q.Pass, &q.PVs, "", m.volumeName()); m.pv != nil && m.pv.Spec.CSI != nil {
		m.driver = m.pv.Spec.CSI.Driver
	}
	return m
}

// mounts returns the pod's claims and inline CSI volumes, or only those of the names if there are any.
func (q *inquiry) mounts(names []string) (mounts []mount) {
	for _, use := range kube.PVCsOf(q.pod) {
		mounts = append(mounts, q.claimMount(use.Volume, use.PVC))
	}
	for _, volume := range q.pod.Spec.Volumes {
		if volume.CSI != nil {
			mounts = append(mounts, mount{name: volume.Name, driver: volume.CSI.Driver})
		}
	}
	if len(names) == 0 || (!q.Shows(q.pod, snapshot.PodVolumes) && len(mounts) == 1 && !strings.HasPrefix(names[0], "pvc-")) {
		return mounts
	}
	return slices.DeleteFunc(mounts, func(m mount) bool { return !slices.Contains(names, m.name) && !slices.Contains(names, m.volumeName()) })
}

// named returns the mount that a message is about.
func (q *inquiry) named(name string) mount {
	if mounts := q.mounts([]string{name}); name != "" && len(mounts) > 0 {
		if mounts[0].volumeName() == name {
			mounts[0].name = name
		}
		return mounts[0]
	}
	for _, claim := range q.PVCs.In(q.pod.Namespace) {
		if name != "" && claim.Spec.VolumeName == name {
			return q.claimMount(name, claim.Name)
		}
	}
	if uses := kube.PVCsOf(q.pod); len(uses) == 1 && strings.HasPrefix(name, "pvc-") && q.PVCs.Get(q.pod.Namespace, uses[0].PVC) == nil {
		return mount{name: name, claim: uses[0].PVC, byVolume: true}
	}
	return mount{name: name}
}

// reference completes what a message says about a missing ConfigMap, Secret or key from the pod's spec.
func (q *inquiry) reference(fact message.Fact) kube.ConfigReference {
	ref := kube.ConfigReference{Kind: fact.Kind, Namespace: q.pod.Namespace, Name: fact.Name, Key: fact.Key, Volume: fact.Volume}
	for _, known := range kube.VolumeReferences(q.pod) {
		if ref.Name == "" && known.Volume == fact.Volume && known.Kind == fact.Kind && known.Key == fact.Key {
			return known
		}
	}
	return ref
}

func (q *inquiry) volumeTrouble(t trouble) *rule.Verdict {
	fact := t.fact
	var v *rule.Verdict
	if specificity(fact) <= 2 || fact.Cause == cause.ClaimMissing || fact.Cause == cause.ClaimUnbound {
		v = q.inferVolume(strings.Fields(fact.Volume))
	}
	if v == nil {
		v = q.fromVolumeEvent(fact)
		v.Since = kube.Oldest(v.Since, t.First)
	}
	v.CiteEvent(t.Event)
	return v
}

func (q *inquiry) start(code cause.Code) *rule.Verdict {
	return q.Verdict(code, kube.ScheduledAt(q.pod))
}

func (q *inquiry) blameMount(v *rule.Verdict, m mount) {
	if m.claim != "" {
		v.SetSharedCulprit(kube.PVCRef(q.pod.Namespace, m.claim))
	}
}

func (q *inquiry) fromVolumeEvent(fact message.Fact) *rule.Verdict {
	v := q.start(fact.Cause)
	if fact.Cause == cause.ConfigMissing {
		ref := q.reference(fact)
		config.Explain(q.Pass, v, ref, q.author)
		config.MentionOthers(q.Pass, v, ref, kube.VolumeReferences(q.pod))
		return v
	}
	if fact.Cause == cause.ServiceAccountMissing {
		q.serviceAccountMissing(v, fact.Name)
		return v
	}
	names := strings.Fields(fact.Volume)
	m := q.named(append(names, "")[0])
	// A driver has its own words for a disk that another machine holds.
	if elsewhere, _ := q.attachedElsewhere(m); elsewhere != nil && fact.Cause == cause.VolumeAttach && fact.Means == "" && (m.pvc == nil || placement.SingleNode(q.Snapshot, m.pvc)) {
		v.Cause, v.Confidence, fact.Cause = cause.VolumeMultiAttach, finding.Likely, cause.VolumeMultiAttach
	}
	switch fact.Cause {
	case cause.CSIDriverMissing:
		q.driverMissing(v, fact.Driver, m)
		return v
	case cause.VolumeMultiAttach:
		q.multiAttach(v, m, fact)
		return v
	case cause.ClaimMissing, cause.ClaimUnbound:
		v.SetSharedCulprit(kube.PVCRef(q.pod.Namespace, fact.Name))
		v.SetSummary("claim %q %s", fact.Name, fact.Means)
		v.AddFix(finding.Safe, "%s", fact.Remedy)
		return v
	}
	v.Severity = finding.High
	if q.blameMount(v, m); fact.Sign == message.ChangingOwner {
		q.changingOwner(v, m, fact)
		return v
	}
	verb := "mounted"
	if fact.Cause == cause.VolumeAttach {
		verb = "attached"
	}
	switch {
	case fact.Sign == message.TimedOut:
		v.MarkVague(finding.Likely)
		v.SetSummary("mounting %s on %s times out, and the evidence does not say why", m, q.nodeName())
		v.AddDetail("the timeout is only a symptom: the volume may be attached to another node, or its driver may hang")
		v.ToConfirm(q.Kubectl.Command(q.pod.Namespace, "get", "pods,pvc", "-o", "wide"), q.Kubectl.Command("", "get", "volumeattachments"))
		fact.Remedy = "read the kubelet's log on " + q.nodeName() + " and the log of the volume's driver"
	case fact.Means != "":
		v.SetSummary("%s cannot be %s on %s: %s", m, verb, q.nodeName(), fact.Means)
		if fact.Detail != "" {
			v.AddDetail("the error: %s", phrase.Quote(fact.Detail))
		}
	default:
		v.SetSummary("%s cannot be %s on %s: %s", m, verb, q.nodeName(), phrase.Quote(fact.Detail))
		fact.Remedy = "read the log of the volume's driver, and check the volume at its provider"
	}
	if fact.Sign == message.Hiccup {
		v.AllowTime(2*time.Minute, "a mount has failed in a way that usually passes")
	}
	v.AddFix(finding.Safe, "%s", fact.Remedy)
	return v
}

func (q *inquiry) driverMissing(v *rule.Verdict, driver string, m mount) {
	v.SetSharedCulprit(finding.Ref{Kind: "CSIDriver", Name: driver})
	v.Variant = q.pod.Spec.NodeName
	v.SetSummary("CSI driver %s is not registered on %s", driver, q.nodeName())
	v.AddDetail("%s needs it", m)
	var have []string
	shown := q.CSINodes.Known("")
	for _, node := range rule.ListOptional(q.Pass, &q.CSINodes, "") {
		shown = shown && q.Shows(node, snapshot.Spec)
		if registered(node, driver) && node.Name != q.pod.Spec.NodeName {
			have = append(have, node.Name)
		}
	}
	switch {
	case len(have) > 0:
		v.AddDetail("it is registered on %s, so its DaemonSet runs but not here", phrase.List(have, 3))
	case shown:
		v.AddDetail("no other node has it either, so it is probably not installed")
	}
	if q.node != nil && q.Within(2*time.Minute, q.node.CreationTimestamp.Time) {
		v.AllowTime(2*time.Minute, "%s has just joined, and the driver has not started there yet", q.nodeName())
	}
	v.AddFix(finding.Safe, "make the node plugin of %s run on %s: install it, or give its DaemonSet the tolerations and selector for that node", driver, q.nodeName())
	v.AddFix(finding.Safe, "if it runs there already, give it the directory that this kubelet really uses, which is not always /var/lib/kubelet")
	v.ToConfirm(q.Kubectl.Command("", "get", "daemonsets", "-A"))
}

func registered(node *storagev1.CSINode, driver string) bool {
	return slices.ContainsFunc(node.Spec.Drivers, func(d storagev1.CSINodeDriver) bool { return d.Name == driver })
}

// inferVolume finds from state alone why a volume, of those named if any are, cannot be mounted.
func (q *inquiry) inferVolume(names []string) *rule.Verdict {
	for _, ref := range kube.VolumeReferences(q.pod) {
		if len(names) > 0 && !slices.Contains(names, ref.Volume) {
			continue
		}
		if presence := config.Presence(q.Pass, ref); presence.Absent() {
			v := q.start(cause.ConfigMissing)
			v.Cite(q.pod, "has not started, and volume %q needs %s %s", ref.Volume, ref.Kind, ref.Name)
			config.Explain(q.Pass, v, ref, q.author)
			if config.MentionOthers(q.Pass, v, ref, kube.VolumeReferences(q.pod)); presence == snapshot.Unlisted {
				v.LimitConfidence(finding.Likely)
				v.AllowTime(q.Thresholds.Stall, "its containers are being created")
			}
			return v
		}
	}
	for _, m := range q.mounts(names) {
		for _, infer := range []func(mount) *rule.Verdict{q.inferClaim, q.inferConflict, q.inferAttachError, q.inferDriver} {
			if v := infer(m); v != nil {
				return v
			}
		}
	}
	return nil
}

// inferClaim covers a pod that names its node, and so has bypassed the scheduler's checks of its claims.
func (q *inquiry) inferClaim(m mount) *rule.Verdict {
	v := q.start(cause.ClaimMissing)
	q.blameMount(v, m)
	switch {
	case m.claim == "" || q.Pasted(q.pod) && m.pvc == nil:
		return nil
	case m.pvc == nil && q.PVCs.Presence(q.pod.Namespace, m.claim) == snapshot.Missing:
		v.SetSummary("claim %q does not exist in namespace %s", m.claim, q.pod.Namespace)
		v.Cite(q.pod, "mounts it as volume %q", m.name)
		v.AddFix(finding.Safe, "create claim %q, or correct claimName in %s", m.claim, q.author)
	case m.pvc != nil && m.pvc.Status.Phase == corev1.ClaimPending && q.Shows(m.pvc, snapshot.Status):
		v.Cause = cause.ClaimUnbound
		v.SetSummary("claim %q is not bound, and the pod was given its node without waiting for that", m.claim)
		v.AddDetail("a pod that sets nodeName bypasses the scheduler, and a claim of a WaitForFirstConsumer class is then never bound")
		v.Cite(m.pvc, "is Pending")
		v.AddFix(finding.Restarts, "replace nodeName in %s with a nodeSelector on %s", q.author, corev1.LabelHostname)
		v.ToConfirm(q.Kubectl.On("describe", snapshot.RefOf(m.pvc)))
	default:
		return nil
	}
	return v
}

// attachments returns the VolumeAttachments of a mount's volume.
func (q *inquiry) attachments(m mount) []*storagev1.VolumeAttachment {
	if m.volumeName() == "" {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(rule.ListOptional(q.Pass, &q.VolumeAttachments, "")), func(a *storagev1.VolumeAttachment) bool {
		return a.Spec.Source.PersistentVolumeName == nil || *a.Spec.Source.PersistentVolumeName != m.volumeName()
	})
}

func (q *inquiry) inferAttachError(m mount) *rule.Verdict {
	for _, a := range q.attachments(m) {
		if a.Spec.NodeName != q.pod.Spec.NodeName || a.Status.Attached {
			continue
		}
		if a.Status.AttachError != nil {
			fact := message.Attach(a.Status.AttachError.Message)
			fact.Volume = m.name
			v := q.fromVolumeEvent(fact)
			v.Cite(a, "attachError: %s", phrase.Quote(a.Status.AttachError.Message))
			return v
		}
		v := q.fromVolumeEvent(message.Fact{
			Cause: cause.VolumeAttach, Volume: m.name,
			Means: "driver " + a.Spec.Attacher + " neither attaches it nor reports an error", Remedy: "check that the driver's controller pod runs, and read its log",
		})
		v.Confidence = finding.Likely
		v.Cite(a, "not attached%s", q.For(a.CreationTimestamp.Time))
		v.AllowTime(q.Thresholds.Wait, "%s is being attached", m)
		return v
	}
	return nil
}

func (q *inquiry) inferDriver(m mount) *rule.Verdict {
	if m.driver == "" {
		return nil
	}
	node := rule.GetOptional(q.Pass, &q.CSINodes, "", q.pod.Spec.NodeName)
	if node == nil || !q.Shows(node, snapshot.Spec) || registered(node, m.driver) {
		return nil
	}
	v := q.start(cause.CSIDriverMissing)
	v.Cite(node, "does not list %s", m.driver)
	q.driverMissing(v, m.driver, m)
	return v
}
