package admission

import (
	"fmt"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// webhook is what the two kinds of webhook have in common.
type webhook struct {
	configuration kube.Object
	service       *admissionv1.ServiceReference
	ignored       bool
}

// findWebhook returns the webhook that the refusal names. It sets mended if there is none any more.
func (q *inquiry) findWebhook() (hook webhook) {
	note := func(configuration kube.Object, name string, client admissionv1.WebhookClientConfig, policy *admissionv1.FailurePolicyType) {
		// Two configurations may use one name, and then the one that can block is meant.
		if name == q.Name && (hook.configuration == nil || hook.ignored) {
			hook = webhook{configuration, client.Service, ptr.Deref(policy, admissionv1.Fail) == admissionv1.Ignore}
		}
	}
	// A table of configurations does not name their webhooks.
	named := true
	for _, configuration := range rule.List(q.Pass, &q.MutatingWebhooks, "") {
		named = named && q.Shows(configuration, snapshot.Spec)
		for _, w := range configuration.Webhooks {
			note(configuration, w.Name, w.ClientConfig, w.FailurePolicy)
		}
	}
	for _, configuration := range rule.List(q.Pass, &q.ValidatingWebhooks, "") {
		named = named && q.Shows(configuration, snapshot.Spec)
		for _, w := range configuration.Webhooks {
			note(configuration, w.Name, w.ClientConfig, w.FailurePolicy)
		}
	}
	listed := q.MutatingWebhooks.Coverage("") == snapshot.Complete && q.ValidatingWebhooks.Coverage("") == snapshot.Complete
	if hook.configuration == nil && listed && named && !message.HiddenWebhook(q.Name) {
		q.mended = fmt.Sprintf("webhook %q is gone", q.Name)
	}
	return hook
}

func (q *inquiry) denied(v *rule.Verdict) {
	reason, what := phrase.Clip(phrase.OneLine(q.Detail), 900), q.Object
	// Only a controller's message is sure to be about pods. Any other may be about the workload itself.
	if what == "pods" && !strings.Contains(q.word.text, "Error creating") && !strings.Contains(q.word.text, `pods "`) && !strings.Contains(q.word.text, "reate Pod ") {
		what = "request"
	}
	if q.Sign == message.PolicyDenied {
		v.SetSharedCulprit(finding.Ref{Kind: "ValidatingAdmissionPolicy", Name: q.Name})
		binding := rule.GetOptional(q.Pass, &q.PolicyBindings, "", q.Key)
		gone := q.Key != "" && q.PolicyBindings.Presence("", q.Key) == snapshot.Missing
		if gone || (binding != nil && q.Shows(binding, snapshot.Spec) && !slices.Contains(binding.Spec.ValidationActions, admissionv1.Deny)) {
			q.mended = fmt.Sprintf("policy %q no longer denies", q.Name)
		}
		v.SetSummary("ValidatingAdmissionPolicy %q denies the %s", q.Name, what)
	} else {
		v.SetSharedCulprit(finding.Ref{Kind: "Webhook", Name: q.Name})
		if hook := q.findWebhook(); hook.configuration != nil {
			v.Cite(hook.configuration, "has webhook %s", q.Name)
		}
		v.SetSummary("admission webhook %q denies the %s", q.Name, what)
	}
	if reason != "" {
		v.AddDetail("its reason for %s: %s", q.author, reason)
	}
	v.AddFix(finding.Restarts, "change %s as the reason says", q.author)
	if e := q.word.event; !q.word.fresh && q.triesAgain() && q.Shows(q.workload.Object, snapshot.Status) && (e == nil || (!e.Last.IsZero() && !q.Within(time.Minute, e.Last))) {
		v.LimitConfidence(finding.Likely)
		v.AddDetail("whether it would still deny them cannot be read, and the controller waits up to 1,000 s between tries")
		v.AddFix(finding.Safe, "if the rule has changed since, wake the controller").WithCommands(Nudge(q.Pass, q.workload.Ref))
	}
	v.AddFix(finding.Safe, "ask the owners of %s for an exception for namespace %s", q.Name, q.namespace())
}

func (q *inquiry) unreachable(v *rule.Verdict) {
	v.SetSharedCulprit(finding.Ref{Kind: "Webhook", Name: q.Name})
	hook := q.findWebhook()
	if hook.ignored {
		q.mended = fmt.Sprintf("webhook %q has failurePolicy Ignore now", q.Name)
	}
	service, port := finding.Ref{Kind: "Service", Namespace: q.ServiceNamespace, Name: q.Service}, int32(0)
	if s := hook.service; s != nil {
		service.Namespace, service.Name, port = s.Namespace, s.Name, ptr.Deref(s.Port, 443)
	}
	why, remedy := q.Means, q.Remedy
	if why == "" {
		why, remedy = phrase.Quote(q.Detail), "read the log of the pods that serve it"
	}
	if service.Name != "" {
		switch fault, mend, serving := q.backend(v, service, port); {
		case fault != "":
			why, remedy = fault, mend
		case serving && q.Sign == message.NoBackend && !q.Pasted(q.workload.Object):
			q.mended = fmt.Sprintf("%s has a ready endpoint now", service)
		default:
			v.AddDetail("it is served by %s", service)
		}
	}
	v.SetSummary("admission webhook %q cannot be called, and so refuses every request: %s", q.Name, why)
	if q.Sign == message.NoBackend && service.Namespace == q.namespace() && namedAlike(q.author, service.Name) {
		v.AddDetail("%s seems to be what serves it, and then it cannot come back by itself", q.author)
	}
	v.AddFix(finding.Safe, "mend webhook %s: %s", q.Name, remedy)
	if q.Sign == message.NoBackend && service.Namespace != "" {
		v.AddWeakeningFix("if it refuses its own pods, leave namespace %s out with its namespaceSelector", service.Namespace)
	}
	if hook.configuration == nil {
		v.ToConfirm(q.Kubectl.Command("", "get", "mutatingwebhookconfigurations,validatingwebhookconfigurations", "-o", "yaml"))
		return
	}
	v.Cite(hook.configuration, "webhook %s has failurePolicy Fail", q.Name)
	v.AddWeakeningFix("if what served it was uninstalled, remove its configuration; requests then pass unchecked").
		WithCommands(q.thenNudge(q.Kubectl.On("delete", snapshot.RefOf(hook.configuration)))...)
}

// backend follows a webhook's Service to its pods. It returns what is wrong there, or whether it is known to serve.
func (q *inquiry) backend(v *rule.Verdict, ref finding.Ref, port int32) (fault, remedy string, serving bool) {
	service := rule.Get(q.Pass, &q.Services, ref.Namespace, ref.Name)
	switch {
	case service == nil && q.Services.Presence(ref.Namespace, ref.Name) == snapshot.Missing:
		return fmt.Sprintf("its %s does not exist", ref), "reinstall what serves it", false
	case service == nil || service.Spec.Type == corev1.ServiceTypeExternalName:
		q.namesakes(v, ref)
		v.ToConfirm(q.Kubectl.On("describe", ref))
		return "", "", false
	case port != 0 && len(service.Spec.Ports) > 0 && !slices.ContainsFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == port }):
		return fmt.Sprintf("it calls port %d, and its %s has port %d", port, ref, service.Spec.Ports[0].Port), "make the two ports agree", false
	}
	ready := 0
	for _, slice := range rule.List(q.Pass, &q.EndpointSlices, ref.Namespace) {
		for _, endpoint := range slice.Endpoints {
			if slice.Labels[discoveryv1.LabelServiceName] == ref.Name && ptr.Deref(endpoint.Conditions.Ready, true) {
				ready++
			}
		}
	}
	if ready > 0 {
		v.Cite(service, "has %s", phrase.Count(ready, "ready endpoint"))
		return "", "", true
	}
	fault = fmt.Sprintf("its %s has no ready endpoint", ref)
	if !q.EndpointSlices.Known(ref.Namespace) && q.Sign != message.NoBackend {
		fault = ""
	}
	if len(service.Spec.Selector) == 0 && !q.Shows(service, snapshot.Spec) {
		return fault, "bring back the pods that the Service selects", false
	}
	if len(service.Spec.Selector) == 0 {
		return fault, "give the Service an endpoint", false
	}
	return fault, q.backingPods(v, service), false
}

// namesakes points at unready pods that are named after a Service whose selector is not known.
func (q *inquiry) namesakes(v *rule.Verdict, service finding.Ref) {
	stem, _, _ := strings.Cut(service.Name, "-")
	for _, pod := range q.Pods.In(service.Namespace) {
		if strings.HasPrefix(pod.Name, stem) && !kube.PodReady(pod) && !kube.PodFinished(pod) {
			v.AddDetail("pod %s, which may be what serves it, is not ready", pod.Name)
			return
		}
	}
}

func (q *inquiry) backingPods(v *rule.Verdict, service *corev1.Service) (remedy string) {
	selector := labels.SelectorFromSet(service.Spec.Selector)
	var unready []string
	for _, pod := range rule.ListOptional(q.Pass, &q.Pods, service.Namespace) {
		if selector.Matches(labels.Set(pod.Labels)) && !kube.PodReady(pod) && !kube.PodFinished(pod) {
			unready = append(unready, pod.Name)
			v.Behind = append(v.Behind, snapshot.RefOf(pod))
		}
	}
	if len(unready) > 0 {
		v.AddDetail("the Service selects %s, which %s not ready", phrase.List(unready, 3), phrase.Plural(len(unready), "is", "are"))
		return fmt.Sprintf("find why %s in namespace %s is not ready", unready[0], service.Namespace)
	}
	mayMatch := func(pod *corev1.Pod) bool {
		return !q.Shows(pod, snapshot.Labels) || (!kube.PodFinished(pod) && selector.Matches(labels.Set(pod.Labels)))
	}
	if q.Pods.Known(service.Namespace) && !slices.ContainsFunc(q.Pods.In(service.Namespace), mayMatch) {
		v.AddDetail("the Service selects %s, and no pod in namespace %s has those labels", selector, service.Namespace)
	}
	if service.Namespace == q.namespace() && selector.Matches(labels.Set(q.pod.Labels)) {
		v.AddDetail("%s is itself what serves the webhook, so the webhook blocks its own return", q.author)
		v.AddWeakeningFix("exempt namespace %s with a namespaceSelector, so that the webhook's own pods can start", service.Namespace)
		return "agree with its owners on how its own pods get past it"
	}
	return fmt.Sprintf("bring back the pods with %s in namespace %s", selector, service.Namespace)
}

// namedAlike is true of a workload whose name differs from a Service's only in words for their roles.
func namedAlike(workload finding.Ref, service string) bool {
	stem := func(name string) []string {
		return slices.DeleteFunc(strings.Split(name, "-"), func(word string) bool {
			return slices.Contains([]string{"service", "svc", "webhook", "admission", "controller", "manager", "server"}, word)
		})
	}
	return slices.Contains([]string{"Deployment", "StatefulSet", "DaemonSet"}, workload.Kind) && slices.Equal(stem(workload.Name), stem(service))
}
