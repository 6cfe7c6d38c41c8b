package startup

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/analysis/rules/config"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// inferVolume finds from state alone why a volume cannot be mounted. If there are names, it looks only at those volumes.
func (c *checker) inferVolume(names []string) *rule.Verdict {
	if v := c.inferMissingConfig(names); v != nil {
		return v
	}
	checks := []func(mount) *rule.Verdict{c.inferMissingPVC, c.inferUnboundPVC, c.inferMultiAttach, c.inferAttachFailure, c.inferMissingDriver}
	for _, m := range c.mounts(names) {
		for _, check := range checks {
			if v := check(m); v != nil {
				return v
			}
		}
	}
	return nil
}

func (c *checker) inferMissingConfig(names []string) *rule.Verdict {
	for _, ref := range kube.VolumeReferences(c.pod) {
		if len(names) > 0 && !slices.Contains(names, ref.Volume) {
			continue
		}
		presence := config.Presence(c.Pass, ref)
		if !presence.Absent() {
			continue
		}
		v := c.newVerdict(cause.ConfigMissing)
		v.Cite(c.pod, "has not started, and volume %q needs %s %s", ref.Volume, ref.Kind, ref.Name)
		c.explainMissingConfig(v, ref)
		if presence == snapshot.Unlisted {
			v.LimitConfidence(finding.Likely)
			v.AllowTime(c.Thresholds.Stall, "its containers are being created")
		}
		return v
	}
	return nil
}

// inferMissingPVC covers a pod that sets nodeName, and so has bypassed the scheduler's checks of its PVCs.
func (c *checker) inferMissingPVC(m mount) *rule.Verdict {
	if m.pvcName == "" || !c.Observed(c.pod, snapshot.PodVolumes) {
		return nil
	}
	if c.PVCs.Presence(c.pod.Namespace, m.pvcName) != snapshot.Missing {
		return nil
	}
	v := c.newVerdict(cause.ClaimMissing)
	c.blamePVC(v, m)
	v.SetSummary("PVC %q does not exist in namespace %s", m.pvcName, c.pod.Namespace)
	v.Cite(c.pod, "mounts it as volume %q", m.name)
	v.AddFix(finding.Safe, "create PVC %q, or correct claimName in %s", m.pvcName, c.workload)
	return v
}

func (c *checker) inferUnboundPVC(m mount) *rule.Verdict {
	if m.pvc == nil || m.pvc.Status.Phase != corev1.ClaimPending || !c.Shows(m.pvc, snapshot.Status) {
		return nil
	}
	v := c.newVerdict(cause.ClaimUnbound)
	c.blamePVC(v, m)
	v.SetSummary("PVC %q is not bound, and the pod was assigned to its node without waiting for it", m.pvcName)
	v.AddDetail("a pod that sets nodeName bypasses the scheduler, so a PVC with a WaitForFirstConsumer StorageClass is never bound")
	v.Cite(m.pvc, "is Pending")
	v.AddFix(finding.Restarts, "replace nodeName in %s with a nodeSelector on %s", c.workload, corev1.LabelHostname)
	v.ToConfirm(c.Kubectl.On("describe", snapshot.RefOf(m.pvc)))
	return v
}

func (c *checker) inferAttachFailure(m mount) *rule.Verdict {
	for _, attachment := range c.attachments(m) {
		if attachment.Spec.NodeName == c.pod.Spec.NodeName && !attachment.Status.Attached {
			return c.fromPendingAttachment(m, attachment)
		}
	}
	return nil
}

func (c *checker) fromPendingAttachment(m mount, attachment *storagev1.VolumeAttachment) *rule.Verdict {
	if err := attachment.Status.AttachError; err != nil {
		fact := message.Attach(err.Message)
		fact.Volume = m.name
		v := c.fromVolumeError(fact)
		v.Cite(attachment, "attachError: %s", phrase.Quote(err.Message))
		return v
	}
	v := c.fromVolumeError(message.Fact{
		Cause:  cause.VolumeAttach,
		Volume: m.name,
		Means:  "driver " + attachment.Spec.Attacher + " neither attaches it nor reports an error",
		Remedy: "check that the driver's controller pod is running, and read its log",
	})
	v.Confidence = finding.Likely
	v.Cite(attachment, "not attached%s", c.For(attachment.CreationTimestamp.Time))
	v.AllowTime(c.Thresholds.Wait, "%s is being attached", m)
	return v
}

func (c *checker) inferMissingDriver(m mount) *rule.Verdict {
	if m.driver == "" {
		return nil
	}
	node := rule.GetOptional(c.Pass, &c.CSINodes, "", c.pod.Spec.NodeName)
	if node == nil || !c.Shows(node, snapshot.Spec) || hasDriver(node, m.driver) {
		return nil
	}
	v := c.newVerdict(cause.CSIDriverMissing)
	v.Cite(node, "does not list %s", m.driver)
	c.explainMissingCSIDriver(v, m.driver, m)
	return v
}
