package message

import (
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
)

// Signs of a refusal.
const (
	QuotaUsedUp       Sign = "quota used up"
	QuotaRequires     Sign = "quota requires requests or limits"
	QuotaScopeMissing Sign = "no quota for the scope"
	SecurityStandard  Sign = "Pod Security Admission"
	PolicyDenied      Sign = "ValidatingAdmissionPolicy"
	RequestOverLimit  Sign = "request above limit"
	UnknownField      Sign = "unknown field"
	// ClassConflict is a pod that contradicts its PriorityClass or RuntimeClass.
	ClassConflict Sign = "contradicts its class"
	// NoBackend is a webhook whose Service is missing or has no endpoint.
	NoBackend Sign = "no backend"
)

// Refusal is why the API server would not create an object.
type Refusal struct {
	Fact
	// Object is the resource that was refused, in the plural: "pods".
	Object string
	// Requested, Used and Limited are a quota's figures.
	Requested, Used, Limited corev1.ResourceList
	// Bounds are the figures of a LimitRange that were passed.
	Bounds []resource.Quantity
	// Service and ServiceNamespace are where a webhook was called.
	Service, ServiceNamespace string
}

var refusals = newTable(
	// A webhook may quote any other wording, so webhooks and policies come first.
	row{pattern: `admission webhook "(?P<name>[^"]+)" denied the request(?::\s*(?P<detail>.*))?`, cause: cause.AdmissionDenied},
	row{pattern: `ValidatingAdmissionPolicy '(?P<name>[^']+)'(?: with binding '(?P<key>[^']+)')? denied request: (?P<detail>.*)`,
		cause: cause.AdmissionDenied, sign: PolicyDenied},
	row{pattern: `failed calling (?:admission )?webhook "(?P<name>[^"]+)": (?:failed to call webhook: )?(?P<detail>.*)`,
		cause: cause.AdmissionWebhookUnavailable},

	row{pattern: `exceeded quota: (?P<name>[^,\s]+)`, cause: cause.QuotaExceeded, sign: QuotaUsedUp},
	row{pattern: `failed quota: (?P<name>[^:\s]+): must specify (?P<detail>.*)`, cause: cause.QuotaExceeded, sign: QuotaRequires},
	row{pattern: `insufficient quota to (?:match these scopes|consume): (?P<detail>.*)`,
		cause: cause.QuotaExceeded, sign: QuotaScopeMissing},
	row{pattern: `(?P<detail>status unknown for quota: (?P<name>[^,\s]+).*)`,
		cause:  cause.QuotaExceeded,
		means:  "kube-controller-manager has not calculated its usage yet",
		remedy: "check that kube-controller-manager is running"},

	row{pattern: `(?P<detail>\[?(?:maximum|minimum) \S+ usage per (?:Container|Pod|PersistentVolumeClaim) is .*|` +
		`\[?\S+ max limit to request ratio per .*)`,
		cause: cause.LimitRangeViolation},

	row{pattern: `violates PodSecurity "(?P<name>[^"]+)": (?P<detail>.*)`, cause: cause.PodSecurityViolation, sign: SecurityStandard},
	row{pattern: `unable to validate against any security context constraint:? ?(?P<detail>.*)`,
		cause:  cause.PodSecurityViolation,
		means:  "no SecurityContextConstraint that its ServiceAccount may use admits it",
		remedy: "remove those settings so that OpenShift assigns its own, or ask a cluster admin for an SCC that allows them"},
	row{pattern: `(?:unable to validate against any pod security policy|PodSecurityPolicy: unable to admit pod): (?P<detail>\[\])`,
		cause:  cause.PodSecurityViolation,
		means:  "its ServiceAccount may use no PodSecurityPolicy at all",
		remedy: "use a ServiceAccount that may use one, or ask a cluster admin to let this ServiceAccount use one"},
	row{pattern: `(?:unable to validate against any pod security policy|PodSecurityPolicy: unable to admit pod):? ?(?P<detail>.*)`,
		cause:  cause.PodSecurityViolation,
		means:  "no PodSecurityPolicy that its ServiceAccount may use admits it",
		remedy: "change those settings, or ask a cluster admin for a PodSecurityPolicy that allows them"},
	row{pattern: `(?P<detail>no providers available to validate pod request)`,
		cause:  cause.PodSecurityViolation,
		means:  "PodSecurityPolicy admission is on and there is no policy",
		remedy: "create a PodSecurityPolicy and let the ServiceAccount use it"},

	row{pattern: `serviceaccounts? "(?P<name>[^"]+)" not found`, cause: cause.ServiceAccountMissing},
	row{pattern: `service account (?P<namespace>[^/\s]+)/(?P<name>\S+) was not found`, cause: cause.ServiceAccountMissing},
	row{pattern: `no (?P<kind>PriorityClass) with name (?P<name>\S+) was found`, cause: cause.ClassMissing},
	row{pattern: `(?P<kind>RuntimeClass) "(?P<name>[^"]+)" not found`, cause: cause.ClassMissing},
	row{pattern: `(?P<detail>conflict: runtimeClass\.scheduling\.nodeSelector\[(?P<key>[^\]]+)\] = .*)`,
		cause: cause.InvalidManifest, sign: ClassConflict,
		means:  "its nodeSelector contradicts that of its RuntimeClass, so every pod is refused",
		remedy: "remove $key from nodeSelector, or choose another runtimeClassName,"},
	row{pattern: `pod rejected: (?P<detail>Pod(?:'s)? Overhead .*)`,
		cause: cause.InvalidManifest, sign: ClassConflict,
		means:  "it states an overhead that its RuntimeClass does not give, so every pod is refused",
		remedy: "remove overhead from the pod spec"},
	row{pattern: `(?P<detail>the integer value of priority \(-?\d+\) must not be provided.*)`,
		cause: cause.InvalidManifest, sign: ClassConflict,
		means:  "it states a priority that its PriorityClass does not give, so every pod is refused",
		remedy: "remove priority from the pod spec, and choose the priority with priorityClassName,"},
	row{pattern: `(?P<detail>the string value of PreemptionPolicy \(\w*\) must not be provided.*)`,
		cause: cause.InvalidManifest, sign: ClassConflict,
		means:  "it states a preemptionPolicy that its PriorityClass does not give, so every pod is refused",
		remedy: "remove preemptionPolicy from the pod spec, and use a PriorityClass that has that policy,"},
	row{pattern: `unable to create new content in namespace (?P<name>\S+) because it is being terminated`,
		cause: cause.NamespaceTerminating},
	row{pattern: `User "(?P<name>[^"]+)" cannot (?P<key>\w+) (?:resource )?"?(?P<resource>[\w./]+)"?(?: in API group "[^"]*")?(?: in ` +
		`the namespace "(?P<namespace>[^"]+)")?`,
		cause: cause.RBACForbidden},
	row{pattern: `(?P<detail>cannot set blockOwnerDeletion if an ownerReference refers to a resource you can't set finalizers on)`,
		cause: cause.RBACForbidden},

	row{pattern: `is invalid: (?P<detail>.*must be less than or equal to (?P<resource>\S+) limit.*)`,
		cause: cause.InvalidManifest, sign: RequestOverLimit},
	row{pattern: `is invalid: (?P<detail>.*field is immutable.*)`,
		cause:  cause.InvalidManifest,
		remedy: "that field cannot change unless the object is deleted and created anew, so undo the change"},
	row{pattern: `is invalid: (?P<detail>\[?metadata\.labels: .*must be no more than 63 .*)`,
		cause:  cause.InvalidManifest,
		remedy: "shorten that label, or the name that it is made from,"},
	row{pattern: `is invalid: (?P<detail>.*)`, cause: cause.InvalidManifest},
	row{pattern: `(?P<detail>(?:ValidationError\(\S+\): )?unknown field "(?P<key>[^"]+)".*)`,
		cause: cause.InvalidManifest, sign: UnknownField},
	row{pattern: `(?P<detail>YAML parse error on .*)`,
		cause:  cause.InvalidManifest,
		means:  "what Helm rendered is not valid YAML",
		remedy: "find that line with helm template --debug, and correct its template or its values"},
	row{pattern: `error converting YAML to JSON: (?P<detail>.*)`,
		cause:  cause.InvalidManifest,
		means:  "it is not valid YAML",
		remedy: "correct that line"},
	row{pattern: `(?:error validating data|cannot be handled as a \w+|strict decoding error|` +
		`failed to create typed patch object[^:]*): (?P<detail>.*)`,
		cause: cause.InvalidManifest},
	row{pattern: `(?P<detail>no matches for kind "\w+" in version "?[\w./-]*"?)`,
		cause:  cause.InvalidManifest,
		means:  "the cluster does not serve its kind in that API version",
		remedy: "install the CustomResourceDefinition first, or correct the apiVersion or kind"},
	row{pattern: `(?P<detail>(?:unparseable|invalid) (?:schedule|timeZone).*)`, cause: cause.InvalidManifest},
)

var webhookErrors = newTable(
	row{pattern: `no endpoints available for service`,
		cause: cause.AdmissionWebhookUnavailable, sign: NoBackend,
		means:  "its Service has no ready endpoint",
		remedy: "get its pods running and Ready again"},
	row{pattern: `services? "[^"]+" not found`,
		cause: cause.AdmissionWebhookUnavailable, sign: NoBackend,
		means:  "its Service does not exist",
		remedy: "reinstall the component that serves the webhook"},
	row{pattern: `no service port`,
		cause: cause.AdmissionWebhookUnavailable, sign: NoBackend,
		means:  "its Service does not have the port that the webhook names",
		remedy: "use the same port in the webhook and in its Service"},
	row{pattern: `certificate has expired|not yet valid`,
		cause: cause.AdmissionWebhookUnavailable, risk: finding.Restarts,
		means:  "its certificate has expired",
		remedy: "renew the serving certificate and restart its pods"},
	row{pattern: `certificate is (?:valid for|not valid for)|legacy Common Name`,
		cause:  cause.AdmissionWebhookUnavailable,
		means:  "its certificate is not for the name that the API server calls",
		remedy: "reissue the serving certificate for the Service's DNS name"},
	row{pattern: `x509:|tls: |unable to load root certificates`,
		cause:  cause.AdmissionWebhookUnavailable,
		means:  "the API server does not trust its certificate",
		remedy: "set the configuration's caBundle to the CA that signed the serving certificate"},
	row{pattern: `HTTP response to HTTPS client`,
		cause:  cause.AdmissionWebhookUnavailable,
		means:  "it answers in plain HTTP",
		remedy: "point the Service at the port that serves TLS"},
	row{pattern: `connection refused`,
		cause:  cause.AdmissionWebhookUnavailable,
		means:  "the connection is refused",
		remedy: "check that its pods are running and listen on the port that the webhook calls"},
	row{pattern: `no such host`,
		cause:  cause.AdmissionWebhookUnavailable,
		means:  "its host name does not resolve",
		remedy: "correct the webhook's URL"},
	row{pattern: `deadline exceeded|timeout exceeded|i/o timeout|timed out|handshake timeout|no route to host|request canceled|` +
		`no agent available|address is not allowed`,
		cause: cause.AdmissionWebhookUnavailable,
		means: "the call from the API server times out",
		remedy: "let the control plane reach the port of its pods (firewall, security group, NetworkPolicy), " +
			"and check that they are not overloaded"},
	row{pattern: `could not find the requested resource`,
		cause:  cause.AdmissionWebhookUnavailable,
		means:  "it does not serve the path that is called",
		remedy: "make the webhook configuration match the installed version"},
)

var (
	refusedObject = lazy(`([a-z]+)(?:\.[\w.]+)? "[^"]*" is forbidden`)
	quotaFigures  = lazy(`requested: (\S+), used: (\S+), limited: (\S+)`)
	limitBound    = lazy(`per \w+ is ([\d.]*\d[a-z]*)`)
	webhookURL    = lazy(`https://([a-z0-9-]+)\.([a-z0-9-]+)\.svc\b`)
	// OpenShift lists every SCC, although only those that the account may use say anything.
	unusableSCC = lazy(`provider "?[\w-]+"?: Forbidden: not usable by user or serviceaccount(?:, )?`)
)

// Admission reads why creating a pod, or what a pod needs, was refused.
func Admission(text string) Refusal {
	text = normal(text)
	r := Refusal{Fact: classify(text, nil, refusals, cause.Unexplained), Object: "pods"}
	if m := refusedObject().FindStringSubmatch(text); m != nil {
		r.Object = m[1]
	}
	switch r.Cause {
	case cause.QuotaExceeded:
		if m := quotaFigures().FindStringSubmatch(text); m != nil {
			r.Requested = resourceList(m[1])
			r.Used = resourceList(m[2])
			r.Limited = resourceList(m[3])
		}
	case cause.LimitRangeViolation:
		for _, m := range limitBound().FindAllStringSubmatch(text, -1) {
			if q, err := resource.ParseQuantity(m[1]); err == nil {
				r.Bounds = append(r.Bounds, q)
			}
		}
	case cause.AdmissionWebhookUnavailable:
		webhookErrors.read(r.Detail, &r.Fact)
		if m := webhookURL().FindStringSubmatch(text); m != nil {
			r.Service, r.ServiceNamespace = m[1], m[2]
		}
	case cause.PodSecurityViolation:
		r.Detail = strings.TrimRight(unusableSCC().ReplaceAllString(r.Detail, ""), ", ]")
		r.Detail += strings.Repeat("]", max(0, strings.Count(r.Detail, "[")-strings.Count(r.Detail, "]")))
	case cause.ClassMissing:
		r.Kind = "RuntimeClass"
		if strings.Contains(strings.ToLower(text), "no priorityclass") {
			r.Kind = "PriorityClass"
		}
	}
	// The API server puts brackets round several errors. A webhook's reason is its own.
	if strings.HasPrefix(r.Detail, "[") && r.Cause != cause.AdmissionDenied {
		r.Detail = strings.TrimSuffix(r.Detail[1:], "]")
	}
	return r
}

func resourceList(text string) corev1.ResourceList {
	list := corev1.ResourceList{}
	for pair := range strings.SplitSeq(strings.TrimRight(text, `.,"'`), ",") {
		name, value, _ := strings.Cut(pair, "=")
		if q, err := resource.ParseQuantity(value); err == nil {
			list[corev1.ResourceName(name)] = q
		}
	}
	return list
}

var hiddenWebhook = lazy(`\.(?:gke\.io|amazonaws\.com|azure\.com|googleapis\.com)$`)

// HiddenWebhook is true of a webhook that a managed control plane may run without listing it.
func HiddenWebhook(name string) bool { return hiddenWebhook().MatchString(name) }

var (
	unknownField = lazy(`(?:ValidationError\((\w+)\.?([^)]*)\): )?unknown field "([^"]+)"`)
	index        = lazy(`\[[^\]]*\]`)
)

// Misplaced reads an unknown field: the kind if that is told, the keys that lead to the field, and its name.
func Misplaced(text string) (kind string, path []string, name string) {
	m := unknownField().FindStringSubmatch(text)
	if m == nil {
		return "", nil, ""
	}
	path = strings.Split(strings.TrimPrefix(index().ReplaceAllString(m[2]+"."+m[3], ""), "."), ".")
	return m[1], path[:len(path)-1], path[len(path)-1]
}

var immutable = regexp.MustCompile(`is immutable|pod updates may not change fields|updates to .* are forbidden|` +
	`may not change once set|cannot change roleRef|may not be changed in an update`)

// Immutable is true of the API server's error that a field may not be changed.
func Immutable(text string) bool { return immutable.MatchString(text) }

var absentRole = regexp.MustCompile(`((?:cluster)?role)\.rbac\.authorization\.k8s\.io "([^"]+)" not found`)

// AbsentRoles returns the roles that a refusal says are bound and do not exist: "clusterrole/view".
func AbsentRoles(text string) (roles []string) {
	for _, m := range absentRole.FindAllStringSubmatch(normal(text), 10) {
		if role := m[1] + "/" + m[2]; !slices.Contains(roles, role) {
			roles = append(roles, role)
		}
	}
	return roles
}
