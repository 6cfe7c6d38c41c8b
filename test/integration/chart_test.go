package integration

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/test/controlplane"
)

const chart = "../../deploy/chart"

// restricted makes the namespace enforce the strictest Pod Security level, and gives it a node and a volume.
func (s *stage) restricted() {
	s.Helper()
	s.sh("kubectl label ns $NS pod-security.kubernetes.io/enforce=restricted")
	s.untilRefused(probePod)
	s.node("node-a")
	s.apply(volume("history", "ReadWriteOnce", "5Gi", ""))
}

// release installs the chart, waits for its pod, and runs the pod's command with the pod's rights and token.
func (s *stage) release(values string) (v *served, token string) {
	s.Helper()
	s.helm("install", "whystuck", chart, "-n", s.namespace, "--set", s.expand("history.storageClass=$NS,"+values))
	s.Cleanup(func() { s.helm("uninstall", "whystuck", "-n", s.namespace) })
	s.sh("k rollout status --timeout=2m deploy/whystuck")
	pod := s.pods()[0]
	token = s.token()
	// The later flags stand in for the pod's own network and volumes.
	args := append(pod.Spec.Containers[0].Args[1:], "--listen=127.0.0.1:0", "--data", s.TempDir(), "--token-file", s.file(token), "--kubeconfig", s.kubeconfigFor(pod.Spec.ServiceAccountName))
	return s.serve(args...), token
}

func (s *stage) token() string {
	s.Helper()
	secret, err := s.Client.CoreV1().Secrets(s.namespace).Get(s.Context(), "whystuck", metav1.GetOptions{})
	s.must(err)
	return string(secret.Data["token"])
}

// finds waits until the server, asked by its Service's name, has just these findings.
func (v *served) finds(token string, wanted ...string) (report finding.Report) {
	v.Helper()
	slices.Sort(wanted)
	v.eventually(func() error {
		request, err := http.NewRequest(http.MethodGet, v.url+"/api/v1/findings", nil)
		v.must(err)
		request.Host = v.expand("whystuck.$NS.svc:8477")
		response, err := bearer(token).RoundTrip(request)
		v.must(err)
		defer func() { _ = response.Body.Close() }()
		report = finding.Report{}
		v.must(json.NewDecoder(response.Body).Decode(&report))
		if got := slices.Sorted(slices.Values(causes(report))); !slices.Equal(got, wanted) || report.Inconclusive {
			return fmt.Errorf("want %q, got %s: %+v", wanted, response.Status, report)
		}
		return nil
	})
	return report
}

func TestCheckFindsNothingInOurChart(t *testing.T) {
	s := newStage(t)
	s.restricted()
	s.sh("k create secret generic own --from-literal=token=x")
	s.helm("lint", "--strict", chart)
	for _, values := range []string{
		"", "namespaces={$NS,default}", "namespaces={$NS},rbac.clusterObjects=true,rbac.logs=false", "auth.enabled=false,history.persistent=false",
		`auth.existingSecret=own,rbac.secrets=true,rbac.customResources.argoproj\.io={rollouts},ids.runAsUser=null,ids.runAsGroup=null,ids.fsGroup=null`,
		`allowHosts={*},extraArgs={--retention=72h},podLabels.team=ops,podAnnotations.a=b,nodeSelector.kubernetes\.io/os=linux,tolerations[0].operator=Exists,env[0].name=A`,
	} {
		manifests := s.helm("template", "demo", chart, "-n", s.namespace, "--set", s.expand("history.storageClass=$NS,"+values))
		for _, args := range [][]string{nil, {"--offline"}} {
			if report := s.predict(manifests, args...); len(report.Findings) > 0 || report.Checked.Workloads != 1 {
				t.Errorf("%s %v: %+v", values, args, report)
			}
		}
		// Pod Security only warns about a Deployment.
		if _, err := s.Shell("kubectl apply --dry-run=server --warnings-as-errors -f -", manifests); err != nil {
			t.Errorf("%s: %v", values, err)
		}
	}
}

func TestTheChartsRoleIsEnoughAndOnlyReads(t *testing.T) {
	// The server diagnoses the whole cluster, so other tests' leavings must not be in it.
	controlplane.Require(t)
	plane, err := controlplane.Start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(plane.Stop)
	s := stageOn(t, plane)
	s.must(plane.ReportPods(t.Context()))
	s.restricted()
	v, token := s.release("")
	if report := v.finds(token); len(report.Unchecked) > 0 || report.Checked.Pods != 1 {
		t.Errorf("with nothing stuck: %+v", report)
	}
	if _, err := v.get("/api/v1/findings"); len(token) < 32 || err == nil {
		t.Errorf("it should ask for a long token; it has %q", token)
	}

	// Between them, these make the rules of every stage read what they need.
	shop, billing := stageOn(t, plane), stageOn(t, plane)
	shop.apply(deployment("big", 1, requests("cpu: 8")), deployment("classy", 1, "priorityClassName: absent"), deployment("nameless", 1, "serviceAccountName: absent"),
		claim("data", "ReadWriteOnce", "storageClassName: absent"), deployment("db", 1, mountsData), deviceClaim("card"), deployment("gpu", 1, usesDevice("card")),
		podOn("api", "node-a", "volumes: [{name: c, configMap: {name: hold}}, {name: s, secret: {secretName: db}}]"))
	shop.event("api", "FailedMount", `MountVolume.SetUp failed for volume "s" : secret "db" not found`, 0)
	billing.apply("v1 Service guard: spec: {selector: {app: guard}, ports: [{port: 443}]}", webhook("service: {namespace: $NS, name: guard}", "Fail"))
	billing.untilRefused(probePod)
	billing.apply(deployment("web", 1, ""))
	stuck := []string{"InsufficientResources", "ClassMissing", "ServiceAccountMissing", "StorageClassMissing", "DeviceUnavailable", "ConfigMissing", "AdmissionWebhookUnavailable"}
	notOfSecrets := func(what string) bool { return !strings.HasPrefix(what, "secrets") }
	unchecked := v.finds(token, stuck...).Unchecked
	if len(unchecked) == 0 || slices.ContainsFunc(unchecked, func(u finding.Unchecked) bool { return notOfSecrets(u.What) }) {
		t.Errorf("want only Secrets unchecked, got %+v", unchecked)
	}
	a := v.overHTTP(token)
	if drain, err := a.call("check_drain", `{"nodes": ["node-a"]}`); err != nil || slices.ContainsFunc(drain.Unchecked, notOfSecrets) {
		t.Errorf("the role should do for a drain too: %v %q", err, drain.Unchecked)
	}
	if checked, err := a.call("check_manifests", `{"manifests": %q}`, s.manifests(deployment("web", 1, ""))); err != nil || !strings.Contains(fmt.Sprint(checked.Unchecked), "dry run") {
		t.Errorf("it may not make dry runs, and should say so: %v %+v", err, checked)
	}

	s.helm("upgrade", "whystuck", chart, "-n", s.namespace, "--reuse-values", "--set", "rbac.secrets=true")
	if s.token() != token {
		t.Error("an upgrade has changed the token")
	}
	s.eventually(func() error {
		if answer, err := a.call("explain", `{}`); err != nil || len(answer.Unchecked) > 0 {
			return errors.Join(err, fmt.Errorf("with Secrets, nothing should be unchecked: %q", answer.Unchecked))
		}
		return nil
	})
	role, err := s.Client.RbacV1().ClusterRoles().Get(t.Context(), s.namespace+":whystuck", metav1.GetOptions{})
	s.must(err)
	if slices.ContainsFunc(role.Rules, func(r rbacv1.PolicyRule) bool {
		return slices.ContainsFunc(r.Verbs, func(verb string) bool { return verb != "get" && verb != "list" && verb != "watch" })
	}) {
		t.Errorf("it may do more than read: %+v", role.Rules)
	}
}

func TestTheNamespacedChartHasNothingClusterWide(t *testing.T) {
	s, shop, billing := newStage(t), newStage(t), newStage(t)
	s.restricted()
	for _, in := range []*stage{shop, billing} {
		in.apply(deployment("web", 1, requests("cpu: 8")))
	}
	v, token := s.release("namespaces={$NS," + shop.namespace + "}")
	if strings.Contains(s.helm("get", "manifest", "whystuck", "-n", s.namespace), "ClusterRole") {
		t.Error("it has a ClusterRole")
	}
	report := v.finds(token, "InsufficientResources")
	if report.Findings[0].Subject.Namespace != shop.namespace || !slices.Contains(report.Unchecked, finding.Unchecked{What: "nodes", Why: "forbidden"}) {
		t.Errorf("it should diagnose its namespaces, and say that it cannot read nodes: %+v", report)
	}
	if r := billing.whystuck("--kubeconfig", s.kubeconfigFor("whystuck")); r.code != 2 || !strings.Contains(r.stderr, "forbidden") {
		t.Errorf("it can read another namespace: %+v", r)
	}
}
