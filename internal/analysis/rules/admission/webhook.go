package admission

import (
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/graph"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// webhook is the one that a refusal names. Its configuration is nil if that was not seen.
type webhook struct {
	configuration kube.Object
	service       *admissionv1.ServiceReference
	// failsOpen is true if its failurePolicy is Ignore.
	failsOpen bool
}

// blameWebhook makes the webhook the culprit and looks it up. It marks the refusal as resolved if the webhook is gone.
func (c *checker) blameWebhook(v *rule.Verdict) webhook {
	name := c.refusal.Name
	v.SetSharedCulprit(finding.Ref{Kind: "Webhook", Name: name})
	hook := c.findWebhook(name)
	if hook.configuration == nil && c.knowsAllWebhooks() && !message.HiddenWebhook(name) {
		c.markResolved("webhook %q is gone", name)
	}
	return hook
}

func (c *checker) findWebhook(name string) webhook {
	var found webhook
	consider := func(configuration kube.Object, own string, client admissionv1.WebhookClientConfig, policy *admissionv1.FailurePolicyType) {
		// Two configurations may use one name, and then the one that can block is meant.
		if own == name && (found.configuration == nil || found.failsOpen) {
			found = webhook{configuration, client.Service, ptr.Deref(policy, admissionv1.Fail) == admissionv1.Ignore}
		}
	}
	for _, configuration := range rule.List(c.Pass, &c.MutatingWebhooks, "") {
		for _, w := range configuration.Webhooks {
			consider(configuration, w.Name, w.ClientConfig, w.FailurePolicy)
		}
	}
	for _, configuration := range rule.List(c.Pass, &c.ValidatingWebhooks, "") {
		for _, w := range configuration.Webhooks {
			consider(configuration, w.Name, w.ClientConfig, w.FailurePolicy)
		}
	}
	return found
}

func (c *checker) knowsAllWebhooks() bool {
	return knowsAllSpecs(c.Pass, &c.MutatingWebhooks) && knowsAllSpecs(c.Pass, &c.ValidatingWebhooks)
}

// knowsAllSpecs reports whether every object of a cluster-wide kind was seen in full, and not just by name.
func knowsAllSpecs[T kube.Object](p *rule.Pass, table *snapshot.Table[T]) bool {
	onlyNamed := func(object T) bool { return !p.Shows(object, snapshot.Spec) }
	return table.Coverage("") == snapshot.Complete && !slices.ContainsFunc(table.All(), onlyNamed)
}

// backend is the state of the Service behind a webhook. It is empty if nothing is known.
type backend struct {
	problem, remedy string
	// serving is true if the Service has a ready endpoint.
	serving bool
}

func (c *checker) explainUnreachableWebhook(v *rule.Verdict) {
	name := c.refusal.Name
	hook := c.blameWebhook(v)
	if hook.failsOpen {
		c.markResolved("webhook %q has failurePolicy Ignore now", name)
	}
	service := finding.Ref{Kind: "Service", Namespace: c.refusal.ServiceNamespace, Name: c.refusal.Service}
	if hook.service != nil {
		service = finding.Ref{Kind: "Service", Namespace: hook.service.Namespace, Name: hook.service.Name}
	}
	problem, remedy, risk := c.whyUnreachable(v, hook, service)
	v.SetSummary("admission webhook %q cannot be called, so every request that it covers is refused: %s", name, problem)
	v.AddFix(risk, "fix webhook %s: %s", name, remedy)
	if c.refusal.Sign == message.NoBackend && service.Namespace != "" {
		if service.Namespace == c.namespace() && seemsToServe(c.owner, service.Name) {
			v.AddDetail("%s seems to be the webhook's own server, and if so it cannot come back by itself", c.owner)
		}
		v.AddWeakeningFix("if it blocks its own pods, exclude namespace %s with its namespaceSelector", service.Namespace)
	}
	if hook.configuration == nil {
		v.ToConfirm(c.Kubectl.Command("", "get", "mutatingwebhookconfigurations,validatingwebhookconfigurations", "-o", "yaml"))
		return
	}
	v.Cite(hook.configuration, "webhook %s has failurePolicy Fail", name)
	v.AddWeakeningFix("if its server was uninstalled, delete the webhook's configuration; requests then pass unchecked").
		WithCommands(c.thenRetry(c.Kubectl.On("delete", snapshot.RefOf(hook.configuration)))...)
}

// whyUnreachable prefers what the Service shows now to what the error said.
func (c *checker) whyUnreachable(v *rule.Verdict, hook webhook, service finding.Ref) (problem, remedy string, risk finding.Risk) {
	if service.Name != "" {
		state := c.checkBackend(v, hook, service)
		if state.problem != "" {
			return state.problem, state.remedy, finding.Safe
		}
		// Without exact times, the endpoint may have been seen before the error.
		recovered := state.serving && c.Observed(c.workload.Object, snapshot.Times)
		if recovered && c.refusal.Sign == message.NoBackend {
			c.markResolved("%s has a ready endpoint now", service)
		} else {
			v.AddDetail("it is served by %s", service)
		}
	}
	if c.refusal.Means == "" {
		return c.quotedDetail(), "read the logs of the pods that serve it", finding.Safe
	}
	return c.refusal.Means, c.refusal.Remedy, c.refusal.Risk()
}

// checkBackend follows a webhook's Service to its pods.
func (c *checker) checkBackend(v *rule.Verdict, hook webhook, ref finding.Ref) backend {
	service := rule.Get(c.Pass, &c.Services, ref.Namespace, ref.Name)
	if c.Services.Presence(ref.Namespace, ref.Name) == snapshot.Missing {
		return backend{problem: fmt.Sprintf("its %s does not exist", ref), remedy: "reinstall its server"}
	}
	if service == nil || service.Spec.Type == corev1.ServiceTypeExternalName {
		c.noteSimilarlyNamedPod(v, ref)
		v.ToConfirm(c.Kubectl.On("describe", ref))
		return backend{}
	}
	if port, wrong := hook.callsWrongPort(service); wrong {
		problem := fmt.Sprintf("it calls port %d, but its %s has port %d", port, ref, service.Spec.Ports[0].Port)
		return backend{problem: problem, remedy: "make the two ports match"}
	}
	if ready := c.readyEndpoints(ref); ready > 0 {
		v.Cite(service, "has %s", phrase.Count(ready, "ready endpoint"))
		return backend{serving: true}
	}
	remedy := c.explainNoEndpoints(v, service)
	if !c.EndpointSlices.Known(ref.Namespace) && c.refusal.Sign != message.NoBackend {
		return backend{}
	}
	return backend{problem: fmt.Sprintf("its %s has no ready endpoint", ref), remedy: remedy}
}

func (w webhook) callsWrongPort(service *corev1.Service) (port int32, wrong bool) {
	if w.service == nil || len(service.Spec.Ports) == 0 {
		return 0, false
	}
	port = ptr.Deref(w.service.Port, 443)
	return port, !slices.ContainsFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == port })
}

func (c *checker) readyEndpoints(service finding.Ref) (ready int) {
	for _, slice := range rule.List(c.Pass, &c.EndpointSlices, service.Namespace) {
		if slice.Labels[discoveryv1.LabelServiceName] != service.Name {
			continue
		}
		for _, endpoint := range slice.Endpoints {
			if ptr.Deref(endpoint.Conditions.Ready, true) {
				ready++
			}
		}
	}
	return ready
}

func isActiveAndUnready(pod *corev1.Pod) bool { return !kube.PodReady(pod) && !kube.PodFinished(pod) }

// noteSimilarlyNamedPod points at an unready pod that is named after a Service whose selector is not known.
func (c *checker) noteSimilarlyNamedPod(v *rule.Verdict, service finding.Ref) {
	prefix, _, _ := strings.Cut(service.Name, "-")
	for _, pod := range c.Pods.In(service.Namespace) {
		if strings.HasPrefix(pod.Name, prefix) && isActiveAndUnready(pod) {
			v.AddDetail("pod %s, which may be its server, is not ready", pod.Name)
			return
		}
	}
}

// explainNoEndpoints says what has become of the pods that the Service selects, and returns the remedy.
func (c *checker) explainNoEndpoints(v *rule.Verdict, service *corev1.Service) (remedy string) {
	if len(service.Spec.Selector) == 0 {
		if c.Shows(service, snapshot.Spec) {
			return "give the Service an endpoint"
		}
		return "bring back the pods that the Service selects"
	}
	selector := labels.SelectorFromSet(service.Spec.Selector)
	var unready []string
	c.Want(snapshot.List(snapshot.Pods, service.Namespace).IfAvailable())
	for _, pod := range graph.Selects.From(c.Snapshot, service) {
		if isActiveAndUnready(c.Pods.Get(pod.Namespace, pod.Name)) {
			unready = append(unready, pod.Name)
			v.Behind = append(v.Behind, pod)
		}
	}
	if len(unready) > 0 {
		v.AddDetail("the Service selects %s, which %s not ready", phrase.List(unready, 3), phrase.Plural(len(unready), "is", "are"))
		return fmt.Sprintf("find why %s in namespace %s is not ready", unready[0], service.Namespace)
	}
	if c.selectsNoPod(selector, service.Namespace) {
		v.AddDetail("the Service selects %s, and no pod in namespace %s has those labels", selector, service.Namespace)
	}
	if service.Namespace == c.namespace() && selector.Matches(labels.Set(c.pod.Labels)) {
		v.AddDetail("%s is the webhook's own server, so the webhook blocks the pods that would bring it back", c.owner)
		v.AddWeakeningFix("exempt namespace %s with a namespaceSelector, so that the webhook's own pods can start", service.Namespace)
		return "agree with its owners on how to let its own pods through"
	}
	return fmt.Sprintf("bring back the pods with %s in namespace %s", selector, service.Namespace)
}

// selectsNoPod reports whether the selector is known to match no active pod.
func (c *checker) selectsNoPod(selector labels.Selector, namespace string) bool {
	mayMatch := func(pod *corev1.Pod) bool {
		if !c.Shows(pod, snapshot.Labels) {
			return true
		}
		return !kube.PodFinished(pod) && selector.Matches(labels.Set(pod.Labels))
	}
	return c.Pods.Known(namespace) && !slices.ContainsFunc(c.Pods.In(namespace), mayMatch)
}

// seemsToServe reports whether a workload's name differs from a Service's only in words for their roles.
func seemsToServe(workload finding.Ref, service string) bool {
	roles := []string{"service", "svc", "webhook", "admission", "controller", "manager", "server"}
	stem := func(name string) []string {
		return slices.DeleteFunc(strings.Split(name, "-"), func(word string) bool { return slices.Contains(roles, word) })
	}
	isServer := slices.Contains([]string{"Deployment", "StatefulSet", "DaemonSet"}, workload.Kind)
	return isServer && slices.Equal(stem(workload.Name), stem(service))
}
