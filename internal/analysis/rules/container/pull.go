package container

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/analysis/rules/config"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/nearmiss"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// pullFailure returns the most recent reason that is known for a failed pull, and cites it.
func (q inquiry) pullFailure(v *rule.Verdict, waiting corev1.ContainerStateWaiting) message.Fact {
	fact := message.Pull(waiting.Message)
	if waiting.Message == "" || waiting.Reason == "InvalidImageName" || waiting.Reason == "ErrImageNeverPull" {
		fact = message.Pull(strings.TrimSuffix(waiting.Reason+": "+waiting.Message, ": "))
	}
	if fact.Sign != message.NoReason && fact.Means != "" && waiting.Message != "" {
		v.Cite(q.pod, "%s is %s: %s", q.c.Title(), waiting.Reason, phrase.Clip(waiting.Message, 700))
		return fact
	}
	for _, e := range slices.Backward(q.events()) {
		if e.Reason != "Failed" && e.Reason != "InspectFailed" && e.Reason != "ErrImageNeverPull" {
			continue
		}
		// An event about another image is about another container, or about this one before it was edited.
		if said := message.Pull(e.Message); said.Sign != message.NoReason && message.AboutPull(e.Message) && (q.c.Image == "" || said.Image == "" || message.SameImage(said.Image, q.c.Image)) {
			v.CiteEvent(e)
			return said
		}
	}
	if e, found := q.events().LatestWhere(func(e snapshot.Event) bool { return message.Pull(e.Message).Image != "" && e.Reason != "Pulled" }); found && fact.Image == "" {
		fact.Image = message.Pull(e.Message).Image
	}
	v.Cite(q.pod, "%s is %s", q.c.Title(), strings.TrimSuffix(waiting.Reason+": "+phrase.Clip(waiting.Message, 700), ": "))
	return fact
}

func (q inquiry) pull(waiting corev1.ContainerStateWaiting) *rule.Verdict {
	v := q.start(cause.ImagePullFailed)
	fact := q.pullFailure(v, waiting)
	image := q.c.Image
	if image == "" {
		image = fact.Image
	}
	which := "its image"
	if image != "" {
		which = "image " + image
	}
	if _, lacking := q.Events(q.pod).Latest("FailedToRetrieveImagePullSecret"); lacking && fact.Sign == message.NoReason {
		fact.Cause, fact.Sign, fact.Means = cause.ImagePullDenied, "", "its pull secret is missing"
		v.LimitConfidence(finding.Likely)
	}
	v.Cause = fact.Cause
	registry := finding.Ref{Kind: "Registry", Name: message.Registry(image)}
	switch {
	case fact.Cause == cause.ImagePullDenied:
		v.SetSummary("%s cannot be pulled: %s", which, fact.Means)
		q.credentials(v, fact, registry.Name)
		return v
	case fact.Sign == message.NoReason:
		v.MarkVague(finding.Likely)
		v.SetSummary("%s cannot be pulled, and the evidence does not say why", which)
		v.ToConfirm(q.Kubectl.On("describe", snapshot.RefOf(q.pod)))
		fact.Remedy = "check the image's name and tag, the pull secret, and that the node can reach the registry"
	case fact.Means == "":
		v.SetSummary("%s cannot be pulled: %s", which, phrase.Quote(fact.Detail))
		fact.Remedy = "pull it by hand on the node, with crictl, to see the whole error"
	case image != "" && fact.Sign != message.OnTheNode && (fact.Cause == cause.RegistryUnreachable || fact.Cause == cause.ImagePullRateLimited):
		v.SetSharedCulprit(registry)
		v.SetSummary("images cannot be pulled from registry %s: %s", registry.Name, fact.Means)
		v.AddDetail("%s of %s needs %s. The error: %s", q.c.Title(), q.author, image, phrase.Quote(fact.Detail))
	default:
		v.SetSummary("%s cannot be pulled: %s", which, fact.Means)
		v.AddDetail("the error for %s: %s", q.c.Title(), phrase.Quote(fact.Detail))
	}
	switch {
	case fact.Cause == cause.PlatformMismatch:
		q.sayPlatform(v)
	case fact.Cause == cause.ImageNotFound:
		q.workingTag(v, image)
	case fact.Sign == message.OnTheNode && q.pod.Spec.NodeName != "":
		v.AddDetail("that is on node %s", q.pod.Spec.NodeName)
	}
	v.AddFix(finding.Restarts, "%s", fact.Remedy)
	return v
}

// workingTag names the image that the workload's ready pods run in the same container.
func (q inquiry) workingTag(v *rule.Verdict, image string) {
	type container struct {
		author finding.Ref
		name   string
	}
	working := rule.Memo(q.Pass, container{q.author, q.c.Name}, func() string {
		for _, pod := range q.Pods.In(q.pod.Namespace) {
			if !kube.PodReady(pod) || q.WorkloadRef(pod) != q.author {
				continue
			}
			if i := slices.IndexFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == q.c.Name }); i >= 0 {
				return pod.Spec.Containers[i].Image
			}
		}
		return ""
	})
	if working != "" && working != image {
		v.AddDetail("its ready pods run %s", working)
		v.AddFix(finding.Restarts, "go back to the image that works").WithCommands(q.Kubectl.On("set image", q.author, q.c.Name+"="+working))
	}
}

func (q inquiry) sayPlatform(v *rule.Verdict) {
	if node := rule.GetOptional(q.Pass, &q.Nodes, "", q.pod.Spec.NodeName); node != nil && node.Labels[corev1.LabelArchStable] != "" {
		v.AddDetail("node %s is %s/%s", node.Name, node.Labels[corev1.LabelOSStable], node.Labels[corev1.LabelArchStable])
	}
}

// credentials tells apart no pull secret, a missing one and a wrong one, which a registry answers alike.
func (q inquiry) credentials(v *rule.Verdict, fact message.Fact, registry string) {
	var named, missing []string
	for _, secret := range q.pod.Spec.ImagePullSecrets {
		named = append(named, secret.Name)
		if rule.GetOptional(q.Pass, &q.Secrets, q.pod.Namespace, secret.Name); q.Secrets.Presence(q.pod.Namespace, secret.Name).Absent() {
			missing = append(missing, secret.Name)
		}
	}
	if e, found := q.Events(q.pod).Latest("FailedToRetrieveImagePullSecret"); found && len(missing) == 0 {
		missing = slices.DeleteFunc(message.MissingPullSecrets(e.Message), func(name string) bool { return q.Secrets.Get(q.pod.Namespace, name) != nil })
		if len(missing) > 0 {
			v.CiteEvent(e)
		}
	}
	v.SetSharedCulprit(finding.Ref{Kind: "Registry", Name: registry})
	v.Variant = q.pod.Namespace + "/" + strings.Join(named, ",")
	if fact.Sign == message.HiddenOrAbsent && len(missing) == 0 {
		v.Confidence, v.Variant = finding.Likely, v.Variant+"/"+q.c.Image
	}
	switch {
	case len(missing) > 0:
		v.Culprit = finding.Ref{Kind: "Secret", Namespace: q.pod.Namespace, Name: missing[0]}
		v.AddDetail("pull secret %s does not exist in namespace %s", phrase.List(missing, 3), q.pod.Namespace)
		if elsewhere := config.NamespaceWith(q.Secrets.All(), missing[0]); elsewhere != "" {
			v.AddDetail("namespace %s has one of that name, but a pod can use only those of its own", elsewhere)
		}
		if meant, slip := nearmiss.Find(missing[0], kube.Names(rule.ListOptional(q.Pass, &q.Secrets, q.pod.Namespace))); slip {
			v.AddFix(finding.Restarts, "refer to Secret %q in %s", meant, q.author)
		}
		v.AddFix(finding.Safe, "create Secret %q in namespace %s, of type %s, with credentials for %s", missing[0], q.pod.Namespace, corev1.SecretTypeDockerConfigJson, registry)
	case len(named) > 0:
		v.Culprit = finding.Ref{Kind: "Secret", Namespace: q.pod.Namespace, Name: named[0]}
		v.AddDetail("it has pull secret %s, so those credentials are wrong, have expired, or are not for %s", phrase.List(named, 3), registry)
		if secret := q.Secrets.Get(q.pod.Namespace, named[0]); secret != nil && secret.Type == corev1.SecretTypeOpaque {
			v.AddDetail("Secret %q is of type Opaque, which the kubelet ignores for pulls", secret.Name)
		}
		v.AddFix(finding.Safe, "put working credentials for %s in Secret %q", registry, named[0])
	case q.Shows(q.pod, snapshot.Spec):
		v.AddDetail("it has no pull secret, so only the node's own credentials were tried")
		v.AddFix(finding.Restarts, "create a pull secret for %s and list it under imagePullSecrets in %s, or grant the nodes access", registry, q.author)
	default:
		v.ToConfirm(q.Kubectl.On("get", snapshot.RefOf(q.pod), "-o", "jsonpath={.spec.imagePullSecrets}"))
		v.AddFix(finding.Restarts, "give %s a pull secret with working credentials for %s, in its own namespace", q.author, registry)
	}
	if fact.Sign == message.HiddenOrAbsent {
		v.AddFix(finding.Restarts, "check the repository's name for a slip")
	}
}

// pulling finds a pull that has begun and not ended.
func (q inquiry) pulling() *rule.Verdict {
	last, found := q.events().LatestWhere(func(e snapshot.Event) bool {
		return slices.Contains([]string{"Pulling", "Pulled", "Created", "Started", "Failed", "BackOff"}, e.Reason)
	})
	image := message.Pull(last.Message).Image
	if !found || last.Reason != "Pulling" || (last.Container == "" && q.c.Image != "" && !message.SameImage(image, q.c.Image)) {
		return nil
	}
	v := q.Verdict(cause.ImagePullStalled, last.Last)
	which := "its image"
	if image = phrase.Or(image, q.c.Image); image != "" {
		which = "image " + image
	}
	v.AllowTime(q.Thresholds.Wait, "%s is being pulled", which)
	v.CiteEvent(last)
	v.SetSummary("the pull of %s began%s, and has neither ended nor failed", which, q.Ago(last.Last))
	v.AddDetail("the image may be very large or the registry slow. By default a kubelet pulls one image at a time, so another pod's pull may be in its way")
	v.AddFix(finding.Restarts, "see what the runtime on %s is fetching, and restart it if nothing moves", phrase.Or(q.pod.Spec.NodeName, "the node"))
	v.AddFix(finding.Restarts, "use a smaller image or a nearer registry, or set serializeImagePulls: false on the kubelet")
	return v
}
