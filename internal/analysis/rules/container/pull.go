package container

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// maxCited is how many characters of a status message go into the evidence.
const maxCited = 700

// pullFailed explains a container whose image cannot be pulled.
func (c checker) pullFailed() *rule.Verdict {
	v := c.newVerdict(cause.ImagePullFailed)
	fact := c.citePullError(v)
	image := cmp.Or(c.container.Image, fact.Image)
	if _, found := c.missingPullSecretEvent(); found && fact.Sign == message.NoReason {
		fact = message.Fact{Cause: cause.ImagePullDenied, Means: "its pull secret is missing"}
		v.LimitConfidence(finding.Likely)
	}
	v.Cause = fact.Cause
	if fact.Cause == cause.ImagePullDenied {
		v.SetSummary("%s cannot be pulled: %s", imageTitle(image), fact.Means)
		c.explainPullDenied(v, fact, message.Registry(image))
		return v
	}
	remedy := c.summarizePullError(v, fact, image)
	switch {
	case fact.Cause == cause.PlatformMismatch:
		c.noteNodePlatform(v)
	case fact.Cause == cause.ImageNotFound:
		c.offerWorkingImage(v, image)
	case fact.Sign == message.OnTheNode && c.pod.Spec.NodeName != "":
		v.AddDetail("this happens on node %s", c.pod.Spec.NodeName)
	}
	v.AddFix(finding.Restarts, "%s", remedy)
	return v
}

func imageTitle(image string) string {
	if image == "" {
		return "its image"
	}
	return "image " + image
}

// citePullError returns the most recent reason that is known for the failed pull, and cites it.
func (c checker) citePullError(v *rule.Verdict) message.Fact {
	waiting := c.container.Waiting()
	fact := pullErrorInStatus(waiting)
	statusSaysWhy := waiting.Message != "" && fact.Sign != message.NoReason && fact.Means != ""
	if !statusSaysWhy {
		if e, found := c.events().LatestWhere(c.saysWhyPullFailed); found {
			v.CiteEvent(e)
			return message.Pull(e.Message)
		}
		fact.Image = cmp.Or(fact.Image, c.imageInEvents())
	}
	v.Cite(c.pod, "%s is %s", c.title(), withMessage(waiting.Reason, phrase.Clip(waiting.Message, maxCited)))
	return fact
}

func pullErrorInStatus(waiting corev1.ContainerStateWaiting) message.Fact {
	reasonSaysWhy := waiting.Reason == kube.InvalidImageName || waiting.Reason == kube.ErrImageNeverPull
	if reasonSaysWhy || waiting.Message == "" {
		return message.Pull(withMessage(waiting.Reason, waiting.Message))
	}
	return message.Pull(waiting.Message)
}

func withMessage(reason, text string) string { return strings.TrimSuffix(reason+": "+text, ": ") }

func (c checker) saysWhyPullFailed(e snapshot.Event) bool {
	if !slices.Contains([]string{"Failed", "InspectFailed", kube.ErrImageNeverPull}, e.Reason) {
		return false
	}
	fact := message.Pull(e.Message)
	if fact.Sign == message.NoReason || !message.AboutPull(e.Message) {
		return false
	}
	// An event about another image is about another container, or about this one before it was edited.
	return fact.Image == "" || c.mayUseImage(fact.Image)
}

func (c checker) mayUseImage(image string) bool {
	return c.container.Image == "" || message.SameImage(image, c.container.Image)
}

// imageInEvents returns the last image that an event names and that has not been pulled.
func (c checker) imageInEvents() string {
	for _, e := range slices.Backward(c.events()) {
		if image := message.Pull(e.Message).Image; image != "" && e.Reason != "Pulled" {
			return image
		}
	}
	return ""
}

// summarizePullError sets the summary, and returns the remedy that goes with it.
func (c checker) summarizePullError(v *rule.Verdict, fact message.Fact, image string) (remedy string) {
	switch {
	case fact.Sign == message.NoReason:
		v.MarkVague(finding.Likely)
		v.SetSummary("%s cannot be pulled, and the evidence does not say why", imageTitle(image))
		v.ToConfirm(c.describeCommand())
		return "check the image's name and tag, the pull secret, and that the node can reach the registry"
	case fact.Means == "":
		v.SetSummary("%s cannot be pulled: %s", imageTitle(image), phrase.Quote(fact.Detail))
		return "pull the image on the node with crictl to see the full error"
	case image != "" && affectsWholeRegistry(fact):
		registry := finding.Ref{Kind: "Registry", Name: message.Registry(image)}
		v.SetSharedCulprit(registry)
		v.SetSummary("images cannot be pulled from registry %s: %s", registry.Name, fact.Means)
		v.AddDetail("%s of %s needs %s. The error: %s", c.title(), c.workload, image, phrase.Quote(fact.Detail))
	default:
		v.SetSummary("%s cannot be pulled: %s", imageTitle(image), fact.Means)
		lead := "the error"
		if c.container.Name != "" {
			lead += " for " + c.title()
		}
		v.AddDetail("%s: %s", lead, phrase.Quote(fact.Detail))
	}
	return fact.Remedy
}

func affectsWholeRegistry(fact message.Fact) bool {
	if fact.Sign == message.OnTheNode {
		return false
	}
	return fact.Cause == cause.RegistryUnreachable || fact.Cause == cause.ImagePullRateLimited
}

func (c checker) offerWorkingImage(v *rule.Verdict, image string) {
	type imageOf struct {
		workload  finding.Ref
		container string
	}
	working := rule.Memo(c.Pass, imageOf{c.workload, c.container.Name}, c.imageOfReadyPods)
	if working == "" || working == image {
		return
	}
	v.AddDetail("its ready pods run %s", working)
	v.AddFix(finding.Restarts, "go back to the image that works").
		WithCommands(c.Kubectl.On("set image", c.workload, c.container.Name+"="+working))
}

// imageOfReadyPods returns the image that the workload's ready pods run in the same container, if there are any.
func (c checker) imageOfReadyPods() string {
	for _, pod := range c.Pods.In(c.pod.Namespace) {
		if !kube.PodReady(pod) || c.WorkloadRef(pod) != c.workload {
			continue
		}
		for _, container := range pod.Spec.Containers {
			if container.Name == c.container.Name {
				return container.Image
			}
		}
	}
	return ""
}

func (c checker) noteNodePlatform(v *rule.Verdict) {
	node := rule.GetOptional(c.Pass, &c.Nodes, "", c.pod.Spec.NodeName)
	if node != nil && node.Labels[corev1.LabelArchStable] != "" {
		v.AddDetail("node %s is %s/%s", node.Name, node.Labels[corev1.LabelOSStable], node.Labels[corev1.LabelArchStable])
	}
}

// pullStalled finds a pull that has begun and not ended.
func (c checker) pullStalled() *rule.Verdict {
	last, _ := c.events().Latest("Pulling", "Pulled", "Created", "Started", "Failed", "BackOff")
	if last.Reason != "Pulling" {
		return nil
	}
	image := message.Pull(last.Message).Image
	if last.Container == "" && !c.mayUseImage(image) {
		return nil
	}
	title := imageTitle(cmp.Or(image, c.container.Image))
	node := phrase.Or(c.pod.Spec.NodeName, "the node")
	v := c.Verdict(cause.ImagePullStalled, last.Last)
	v.AllowTime(c.Thresholds.Wait, "%s is being pulled", title)
	v.CiteEvent(last)
	v.SetSummary("the pull of %s began%s, and has neither finished nor failed", title, c.Ago(last.Last))
	v.AddDetail("the image may be very large, or the registry slow")
	v.AddDetail("by default the kubelet pulls one image at a time, so another pod's pull may be blocking this one")
	v.AddFix(finding.Restarts, "check what the container runtime on %s is downloading, and restart it if there is no progress", node)
	v.AddFix(finding.Restarts, "use a smaller image or a closer registry, or set serializeImagePulls: false on the kubelet")
	return v
}
