package integration

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/whystuck/whystuck/internal/api/finding"
)

func widgetDefinition(fields string) string {
	return `apiextensions.k8s.io/v1 CustomResourceDefinition widgets.$NS.example.test: spec: {group: $NS.example.test, scope: Namespaced, names: {kind: Widget, plural: widgets},
		versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {` + fields + `}}}}}}]}`
}

func widget(spec string) string { return "$NS.example.test/v1 Widget w: spec: {" + spec + "}" }

func nodePortService(name string, port int) string {
	return fmt.Sprintf("v1 Service %s: spec: {type: NodePort, ports: [{port: 80, nodePort: %d}]}", name, port)
}

func probed(handler string) string {
	return deployment("web", 0, "containers: [{$APP, readinessProbe: {"+handler+"}}]")
}

func roleBinding(role string) string {
	return "rbac.authorization.k8s.io/v1 RoleBinding b: roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: " + role + "}"
}

const (
	untypedPath   = "networking.k8s.io/v1 Ingress web: spec: {rules: [{http: {paths: [{path: /, backend: {service: {name: web, port: {number: 80}}}}]}}]}"
	invertedScale = "autoscaling/v2 HorizontalPodAutoscaler web: spec: {minReplicas: 5, maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}"
)

// Each case is also given to kubectl apply --dry-run=server, which has to agree unless the case says that it cannot.
func TestCheckAgreesWithAServerSideDryRun(t *testing.T) {
	const size, newNamespace = "size: {type: integer, maximum: 5}", "v1 Namespace new-$NS:"
	inNewNamespace := func(object string) string {
		return strings.Replace(object, ": spec:", ": metadata: {namespace: new-$NS}, spec:", 1)
	}
	for name, tt := range map[string]struct {
		before, input []string
		// says is in the only finding. It is empty if there must be none.
		says string
		// kubectlErrs is true where its dry run is wrong, because that sees each object without the others.
		kubectlErrs bool
	}{
		"an Ingress path has no pathType":      {input: []string{untypedPath}, says: "pathType must be specified"},
		"an autoscaler's bounds are inverted":  {input: []string{invertedScale}, says: "spec.maxReplicas"},
		"a nodePort is taken":                  {before: []string{nodePortService("old", 31001)}, input: []string{nodePortService("new", 31001)}, says: "already allocated"},
		"a Service keeps its nodePort":         {before: []string{nodePortService("old", 31002)}, input: []string{nodePortService("old", 31002)}},
		"a nodePort is handed over":            {before: []string{nodePortService("old", 31003)}, input: []string{nodePortService("old", 31004), nodePortService("new", 31003)}, kubectlErrs: true},
		"two new Services want one nodePort":   {input: []string{nodePortService("a", 31005), nodePortService("b", 31005)}, says: "already allocated", kubectlErrs: true},
		"a kind has no CRD":                    {input: []string{widget("")}, says: "serves no kind Widget"},
		"the input brings the CRD":             {input: []string{widgetDefinition(size), widget("size: 1")}, kubectlErrs: true},
		"the input's CRD lacks the version":    {input: []string{widgetDefinition(size), strings.Replace(widget(""), "/v1", "/v2", 1)}, says: "serves v1"},
		"a custom resource is valid":           {before: []string{widgetDefinition(size)}, input: []string{widget("size: 1")}},
		"a custom resource breaks its schema":  {before: []string{widgetDefinition(size)}, input: []string{widgetDefinition(size), widget("size: 9")}, says: "spec.size"},
		"a custom resource gains a typo":       {before: []string{widgetDefinition(size + ", word: {type: string}"), widget("word: canary-old")}, input: []string{widget("word: canary-new, sise: 1")}, says: "not know the field spec.sise"},
		"the input's CRD gains the field":      {before: []string{widgetDefinition(size)}, input: []string{widgetDefinition(size + ", word: {type: string}"), widget("word: a")}, kubectlErrs: true},
		"a value fails its format":             {before: []string{widgetDefinition("word: {type: string, format: date}")}, input: []string{widget("word: canary-value")}, says: "spec.word"},
		"the input brings the namespace":       {input: []string{newNamespace, inNewNamespace(nodePortService("a", 31006))}, kubectlErrs: true},
		"an invalid object in a new namespace": {input: []string{newNamespace, inNewNamespace(invertedScale)}, says: "spec.maxReplicas"},
		"nothing brings the namespace":         {input: []string{inNewNamespace(nodePortService("a", 31007))}, says: "neither in the cluster nor in the input"},
		"a binding's role changes":             {before: []string{roleBinding("view")}, input: []string{roleBinding("edit")}, says: "roleRef differs"},
		"a Secret's type changes":              {before: []string{"v1 Secret key: stringData: {password: canary-old}"}, input: []string{"v1 Secret key: type: kubernetes.io/basic-auth, stringData: {password: canary-new}"}, says: "type differs"},
		"a probe gets another handler":         {before: []string{probed("httpGet: {port: 80}")}, input: []string{probed("tcpSocket: {port: 80}")}},
		"a pending PVC grows": {before: []string{claim("data", "ReadWriteOnce", "storageClassName: none")},
			input: []string{strings.Replace(claim("data", "ReadWriteOnce", "storageClassName: none"), "Gi", "Ti", 1)}, says: "PersistentVolumeClaim"},
		"a ConfigMap is too large for kubectl": {input: []string{"v1 ConfigMap big: data: {a: " + strings.Repeat("x", 300_000) + "}"}, says: "--server-side"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			for _, object := range tt.before {
				if s.apply(object); strings.Contains(object, "CustomResourceDefinition") {
					s.eventually(func() error { _, err := s.Shell("kubectl get widgets."+s.namespace+".example.test", ""); return err })
				}
			}
			manifests := s.manifests(tt.input...)
			report := s.predict(manifests)
			told := fmt.Sprint(report)
			if len(report.Findings) != min(len(tt.says), 1) || !strings.Contains(told, tt.says) || report.Inconclusive || strings.Contains(told, "canary") {
				t.Errorf("want a finding that says %q, got %s", tt.says, told)
			}
			namespace := s.namespace
			if strings.Contains(manifests, "namespace: new-") {
				namespace = "new-" + namespace
			}
			_, err := s.Shell("kubectl -n "+namespace+" apply --dry-run=server -f -", manifests)
			if agrees := (err != nil) == (tt.says != ""); agrees == tt.kubectlErrs {
				t.Errorf("kubectl says: %v", err)
			}
		})
	}
}

func TestCheckKnowsThatHelmRemovesTheFieldsItSet(t *testing.T) {
	s := newStage(t)
	s.set(scene{nodes: two})
	_, err := s.Shell("kubectl -n "+s.namespace+" create -f -", s.manifests(probed("httpGet: {port: 80}")))
	s.must(err)
	changed := s.manifests(probed("tcpSocket: {port: 80}"))
	if report := s.predict(changed); !strings.Contains(fmt.Sprint(report.Findings), "more than 1 handler") {
		t.Errorf("kubectl apply keeps a handler that it did not set: %+v", report)
	}
	s.sh("k annotate deploy/web meta.helm.sh/release-name=shop")
	if report := s.predict(changed); len(report.Findings) > 0 {
		t.Errorf("Helm removes it: %+v", report)
	}
}

func TestCheckAsksWebhooksAboutEveryKind(t *testing.T) {
	s := newStage(t)
	const secret = "canary-Vq81kd"
	url, ca := denier(t, "weak: "+secret+", or "+base64.StdEncoding.EncodeToString([]byte(secret)))
	guard := webhook(fmt.Sprintf("url: %q, caBundle: %s", url, ca), "Fail")
	s.apply(strings.Replace(guard, `apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]`, `apiGroups: ["*"], apiVersions: [v1], operations: [CREATE], resources: [secrets, networkpolicies]`, 1))
	s.untilRefused("create secret generic probe")
	for _, object := range []string{"v1 Secret key: stringData: {a: " + secret + "}", "networking.k8s.io/v1 NetworkPolicy all: spec: {podSelector: {}}"} {
		report := s.predict(s.manifests(object))
		if !slices.Equal(causes(report), []string{"AdmissionDenied"}) || report.Findings[0].Location.Line != 2 {
			t.Fatalf("want the webhook's denial, got %+v", report)
		}
		if told := fmt.Sprint(report); strings.Contains(object, secret) && (strings.Contains(told, "canary") || strings.Contains(told, "Y2FuYXJ5")) {
			t.Errorf("it shows the Secret's value: %s", told)
		}
	}
}

func TestCheckGivesNoAllClearWithoutTheRightToAsk(t *testing.T) {
	s := newStage(t)
	s.sh("k create rolebinding viewer --clusterrole=view --user=viewer")
	args := []string{"check", "-f", "-", "-n", s.namespace, "--kubeconfig", s.Kubeconfig, "--as=viewer"}
	r := run(t.Context(), s.manifests(invertedScale), append(args, "-o", "json")...)
	report, err := r.report()
	s.must(err)
	unasked := finding.Unchecked{What: s.expand("a dry run of HorizontalPodAutoscaler $NS/web"), Why: "forbidden"}
	if r.code != 2 || !slices.Contains(report.Unchecked, unasked) || strings.Contains(run(t.Context(), s.manifests(invertedScale), args...).stdout, "✓") {
		t.Errorf("exit %d: %+v", r.code, report)
	}
}
