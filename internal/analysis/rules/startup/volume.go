package startup

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/analysis/rules/config"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// volumeFailed explains an event about a volume. If the event gives only a symptom, the cluster's state may show the cause.
func (c *checker) volumeFailed(f failure) *rule.Verdict {
	var v *rule.Verdict
	if isSymptom(f.fact) || isAboutPVC(f.fact) {
		v = c.inferVolume(strings.Fields(f.fact.Volume))
	}
	if v == nil {
		v = c.fromVolumeError(f.fact)
		v.Since = kube.Oldest(v.Since, f.First)
	}
	v.CiteEvent(f.Event)
	return v
}

func isAboutPVC(fact message.Fact) bool {
	return fact.Cause == cause.ClaimMissing || fact.Cause == cause.ClaimUnbound
}

func (c *checker) fromVolumeError(fact message.Fact) *rule.Verdict {
	v := c.newVerdict(fact.Cause)
	switch fact.Cause {
	case cause.ConfigMissing:
		c.explainMissingConfig(v, c.referenceIn(fact))
		return v
	case cause.ServiceAccountMissing:
		c.explainMissingServiceAccount(v, fact.Name)
		return v
	}
	m := c.mountNamed(phrase.FirstWord(fact.Volume))
	if c.looksLikeMultiAttach(m, fact) {
		v.Cause = cause.VolumeMultiAttach
		v.Confidence = finding.Likely
	}
	switch {
	case v.Cause == cause.CSIDriverMissing:
		c.explainMissingCSIDriver(v, fact.Driver, m)
	case v.Cause == cause.VolumeMultiAttach:
		c.explainMultiAttach(v, m, fact)
	case isAboutPVC(fact):
		v.SetSharedCulprit(kube.PVCRef(c.pod.Namespace, fact.Name))
		v.SetSummary("PVC %q %s", fact.Name, fact.Means)
		v.AddFix(fact.Risk(), "%s", fact.Remedy)
	default:
		c.explainMountError(v, m, fact)
	}
	return v
}

// referenceIn returns the ConfigMap, Secret or key that a message says is missing. The pod's spec gives the name if the message does not.
func (c *checker) referenceIn(fact message.Fact) kube.ConfigReference {
	for _, ref := range kube.VolumeReferences(c.pod) {
		matches := ref.Volume == fact.Volume && ref.Kind == fact.Kind && ref.Key == fact.Key
		if matches && fact.Name == "" {
			return ref
		}
	}
	return kube.ConfigReference{Kind: fact.Kind, Namespace: c.pod.Namespace, Name: fact.Name, Key: fact.Key, Volume: fact.Volume}
}

func (c *checker) explainMissingConfig(v *rule.Verdict, ref kube.ConfigReference) {
	config.Explain(c.Pass, v, ref, c.workload)
	config.MentionOthers(c.Pass, v, ref, kube.VolumeReferences(c.pod))
}

func (c *checker) explainMountError(v *rule.Verdict, m mount, fact message.Fact) {
	v.Severity = finding.High
	c.blamePVC(v, m)
	switch fact.Sign {
	case message.ChangingOwner:
		c.explainFSGroupChange(v, m, fact)
		return
	case message.TimedOut:
		c.explainMountTimeout(v, m)
		return
	case message.Hiccup:
		v.AllowTime(transient, "a mount has an error that is usually temporary")
	}
	verb := "mounted"
	if fact.Cause == cause.VolumeAttach {
		verb = "attached"
	}
	summarize(v, fmt.Sprintf("%s cannot be %s on %s", m, verb, c.nodeTitle()), fact)
	v.AddFix(fact.Risk(), "%s", phrase.Or(fact.Remedy, "read the log of the volume's driver, and check the volume at its provider"))
}

func (c *checker) explainMountTimeout(v *rule.Verdict, m mount) {
	v.MarkVague(finding.Likely)
	v.SetSummary("mounting %s on %s times out, and the evidence does not say why", m, c.nodeTitle())
	v.AddDetail("the timeout is only a symptom: the volume may be attached to another node, or its driver may be hanging")
	v.ToConfirm(c.Kubectl.Command(c.pod.Namespace, "get", "pods,pvc", "-o", "wide"), c.listAttachmentsCommand())
	v.AddFix(finding.Safe, "read the kubelet's log on %s and the log of the volume's driver", c.nodeTitle())
}

func (c *checker) listAttachmentsCommand() string {
	return c.Kubectl.Command("", "get", "volumeattachments")
}

// explainFSGroupChange explains a mount that waits while the kubelet gives every file to the pod's fsGroup.
func (c *checker) explainFSGroupChange(v *rule.Verdict, m mount, fact message.Fact) {
	v.AllowTime(transient, "the kubelet is changing the owner of the files in %s", m)
	v.SetSummary("the kubelet is changing the owner of every file in %s to the pod's fsGroup, and starts no container until it is done", m)
	if fact.Key != "" {
		v.AddDetail("it has changed %s files so far", fact.Key)
	}
	security := ptr.Deref(c.pod.Spec.SecurityContext, corev1.PodSecurityContext{})
	if ptr.Deref(security.FSGroupChangePolicy, "") == corev1.FSGroupChangeOnRootMismatch {
		v.AddDetail("fsGroupChangePolicy is already OnRootMismatch, so this happens once, because the volume's root had another group or mode")
		v.AddFix(finding.Safe, "let it finish; a new pod would start again from the first file")
		return
	}
	v.AddDetail("this happens at every start, unless fsGroupChangePolicy is OnRootMismatch")
	v.AddFix(finding.Restarts, "set securityContext.fsGroupChangePolicy: OnRootMismatch in %s, "+
		"which skips this step if the volume's root already has that group", c.workload)
	v.AddFix(finding.Safe, "if this is the volume's first start with that fsGroup, let it finish first; a new pod would start again")
}

func (c *checker) explainMissingCSIDriver(v *rule.Verdict, driver string, m mount) {
	v.SetSharedCulprit(finding.Ref{Kind: "CSIDriver", Name: driver})
	v.Variant = c.pod.Spec.NodeName
	v.SetSummary("CSI driver %s is not registered on %s", driver, c.nodeTitle())
	v.AddDetail("%s needs it", m)
	others, complete := c.otherNodesWithDriver(driver)
	if len(others) > 0 {
		v.AddDetail("it is registered on %s, so its DaemonSet runs but not here", phrase.List(others, 3))
	} else if complete {
		v.AddDetail("no other node has it either, so it is probably not installed")
	}
	c.allowDriverStartup(v)
	v.AddFix(finding.Safe, "get the node plugin of %s running on %s: install it, "+
		"or give its DaemonSet the tolerations and nodeSelector for that node", driver, c.nodeTitle())
	v.AddFix(finding.Safe, "if it already runs there, check that it uses this kubelet's root directory, which is not always /var/lib/kubelet")
	v.ToConfirm(c.Kubectl.Command("", "get", "daemonsets", "-A"))
}

// otherNodesWithDriver also says whether the drivers of every node are known.
func (c *checker) otherNodesWithDriver(driver string) (nodes []string, complete bool) {
	complete = c.CSINodes.Known("")
	for _, node := range rule.ListOptional(c.Pass, &c.CSINodes, "") {
		if !c.Shows(node, snapshot.Spec) {
			complete = false
		}
		if hasDriver(node, driver) && node.Name != c.pod.Spec.NodeName {
			nodes = append(nodes, node.Name)
		}
	}
	return nodes, complete
}

func hasDriver(node *storagev1.CSINode, driver string) bool {
	return slices.ContainsFunc(node.Spec.Drivers, func(d storagev1.CSINodeDriver) bool { return d.Name == driver })
}
