package integration

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
)

// webhook writes a validating webhook for the pods of the test's namespace.
func webhook(clientConfig, failurePolicy string) string {
	return `admissionregistration.k8s.io/v1 ValidatingWebhookConfiguration guard-$NS: webhooks: [{name: $NS.guard.example.test, sideEffects: None,
		admissionReviewVersions: [v1], failurePolicy: ` + failurePolicy + `, clientConfig: {` + clientConfig + `},
		namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}, rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}]`
}

func policy(operation, group, resources, expression string) []string {
	return []string{
		fmt.Sprintf(`admissionregistration.k8s.io/v1 ValidatingAdmissionPolicy rule-$NS: spec: {validations: [{expression: %q, message: every pod needs a team label}],
			matchConstraints: {resourceRules: [{apiGroups: [%q], apiVersions: [v1], operations: [%s], resources: [%s]}]}}`, expression, group, operation, resources),
		`admissionregistration.k8s.io/v1 ValidatingAdmissionPolicyBinding rule-$NS: spec: {policyName: rule-$NS, validationActions: [Deny],
			matchResources: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}}}`,
	}
}

// untilRefused waits until admission has taken in a new rule.
func (s *stage) untilRefused(command string) {
	s.Helper()
	s.eventually(func() error {
		if _, err := s.Shell("kubectl -n "+s.namespace+" "+command+" --dry-run=server", ""); err == nil {
			return fmt.Errorf("%s is still admitted", command)
		}
		return nil
	})
}

const probePod = "run probe --image=example.test/app"

// denier serves a webhook that denies everything, and returns its URL and CA.
func denier(t *testing.T, reason string) (url, caBundle string) {
	return reviewer(t, reason, func(*admissionv1.AdmissionRequest) {})
}

// reviewer is a denier that tells of each request.
func reviewer(t *testing.T, reason string, tell func(*admissionv1.AdmissionRequest)) (url, caBundle string) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			t.Error(err)
			return
		}
		tell(review.Request)
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Result: &metav1.Status{Message: reason}}
		_ = json.NewEncoder(w).Encode(review)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL, base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
}

func (s *stage) quota(hard string) {
	s.Helper()
	s.apply("v1 ResourceQuota budget: spec: {hard: {" + hard + "}}")
	s.sh("k wait quota/budget --for=jsonpath={.status.used}")
}

func TestAdmission(t *testing.T) {
	longName := strings.Repeat("db", 30)
	tests := []struct {
		name  string
		stage func(*stage)
		want  want
	}{
		{"a quota is used up", func(s *stage) {
			s.quota("requests.cpu: 1")
			s.apply(deployment("web", 4, requests("cpu: 400m")))
		}, want{"QuotaExceeded Deployment $NS/web", "ResourceQuota $NS/budget", []string{"800m of 1000m CPU are used", "200m CPU over the quota", "requests.cpu from 1000m to 1600m"}}},
		{"two workloads share a quota", func(s *stage) {
			s.quota("pods: 0")
			s.apply(deployment("web", 1, ""), "batch/v1 Job once: spec: {template: {spec: {restartPolicy: Never, containers: [{$APP}]}}}")
		}, want{"QuotaExceeded ResourceQuota $NS/budget", "", []string{"Deployment $NS/web", "Job $NS/once"}}},
		{"a quota requires limits", func(s *stage) {
			s.quota("limits.memory: 1Gi")
			s.apply("apps/v1 DaemonSet agent: spec: {" + template("agent", "") + "}")
		}, want{"QuotaExceeded DaemonSet $NS/agent", "ResourceQuota $NS/budget", []string{"limits.memory"}}},
		{"a StatefulSet's claim is over quota", func(s *stage) {
			s.quota("requests.storage: 1Gi")
			s.apply("apps/v1 StatefulSet db: spec: {" + template("db", "") + ", volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 5Gi}}}}]}")
		}, want{"QuotaExceeded StatefulSet $NS/db", "ResourceQuota $NS/budget", []string{"requests.storage", "4Gi over the quota"}}},
		{"a LimitRange has a maximum", func(s *stage) {
			s.apply("v1 LimitRange house: spec: {limits: [{type: Container, max: {memory: 256Mi}}]}")
			s.apply(deployment("web", 1, "containers: [{$APP, resources: {limits: {memory: 1Gi}}}]"))
		}, want{"LimitRangeViolation Deployment $NS/web", "LimitRange $NS/house", []string{"256Mi", "1Gi"}}},
		{"a LimitRange's default limit is below the request", func(s *stage) {
			s.apply("v1 LimitRange house: spec: {limits: [{type: Container, default: {cpu: 250m}}]}")
			s.apply(deployment("web", 1, requests("cpu: 800m")))
		}, want{"LimitRangeViolation Deployment $NS/web", "LimitRange $NS/house", []string{"250m", "800m"}}},
		{"Pod Security refuses a field", func(s *stage) {
			s.sh("kubectl label ns $NS pod-security.kubernetes.io/enforce=baseline")
			s.untilRefused(probePod + " --privileged")
			s.apply(deployment("web", 1, "hostNetwork: true"))
		}, want{"PodSecurityViolation Deployment $NS/web", "Namespace $NS", []string{"baseline", "hostNetwork=true"}}},
		{"a webhook denies", func(s *stage) {
			url, ca := denier(s.T, "images must be signed")
			s.apply(webhook(fmt.Sprintf("url: %q, caBundle: %s", url, ca), "Fail"))
			s.untilRefused(probePod)
			s.apply(deployment("web", 1, ""))
		}, want{"AdmissionDenied Deployment $NS/web", "Webhook $NS.guard.example.test", []string{"images must be signed"}}},
		{"a policy denies", func(s *stage) {
			s.apply(policy("CREATE", "", "pods", "has(object.metadata.labels.team)")...)
			s.untilRefused(probePod)
			s.apply(deployment("web", 1, ""))
		}, want{"AdmissionDenied Deployment $NS/web", "ValidatingAdmissionPolicy rule-$NS", []string{"every pod needs a team label"}}},
		{"a webhook's Service selects no pod", func(s *stage) {
			s.apply("v1 Service guard: spec: {selector: {app: guard}, ports: [{port: 443}]}", webhook("service: {namespace: $NS, name: guard}", "Fail"))
			s.untilRefused(probePod)
			s.apply(deployment("web", 1, ""), deployment("api", 1, ""))
		}, want{"AdmissionWebhookUnavailable Webhook $NS.guard.example.test", "", []string{"Service $NS/guard has no ready endpoint", "app=guard"}}},
		{"a webhook's Service is gone", func(s *stage) {
			s.apply(webhook("service: {namespace: $NS, name: guard}", "Fail"))
			s.untilRefused(probePod)
			s.apply(deployment("web", 1, ""))
		}, want{"AdmissionWebhookUnavailable Deployment $NS/web", "Webhook $NS.guard.example.test", []string{"Service $NS/guard does not exist"}}},
		{"a webhook's certificate is not trusted", func(s *stage) {
			url, _ := denier(s.T, "")
			s.apply(webhook(fmt.Sprintf("url: %q", url), "Fail"))
			s.untilRefused(probePod)
			s.apply(deployment("web", 1, ""))
		}, want{"AdmissionWebhookUnavailable Deployment $NS/web", "Webhook $NS.guard.example.test", []string{"caBundle"}}},
		{"the ServiceAccount is misspelt", func(s *stage) {
			s.apply("v1 ServiceAccount builder:", deployment("web", 1, "serviceAccountName: biulder"))
		}, want{"ServiceAccountMissing Deployment $NS/web", "ServiceAccount $NS/biulder", []string{`mean "builder"`}}},
		{"the PriorityClass is missing", func(s *stage) {
			s.apply(deployment("web", 1, "priorityClassName: urgent"))
		}, want{"ClassMissing Deployment $NS/web", "PriorityClass urgent", nil}},
		{"a handler is named for a RuntimeClass", func(s *stage) {
			s.apply("node.k8s.io/v1 RuntimeClass sandboxed: handler: runsc", deployment("web", 1, "runtimeClassName: runsc"))
		}, want{"ClassMissing Deployment $NS/web", "RuntimeClass runsc", []string{"runtimeClassName: sandboxed"}}},
		{"a StatefulSet's name is too long for its pods' labels", func(s *stage) {
			s.apply("apps/v1 StatefulSet " + longName + ": spec: {" + template("db", "") + "}")
		}, want{"InvalidManifest StatefulSet $NS/" + longName, "", []string{"63"}}},
		{"the namespace is being deleted", func(s *stage) {
			s.apply(append(policy("DELETE", "apps", "deployments, replicasets", "false"), deployment("web", 1, ""))...)
			s.untilRefused("delete deploy web")
			s.sh("kubectl delete ns $NS --wait=false; k delete pods --all")
		}, want{"NamespaceTerminating Deployment $NS/web", "Namespace $NS", nil}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			s := newStage(t)
			s.node("node-a")
			test.stage(s)
			s.expectEverywhere(test.want)
		})
	}
}

// A second controller manager, whose account may do all but create pods, runs the one controller that the first leaves out.
func TestAControllerMayNotCreatePods(t *testing.T) {
	s := newStage(t)
	s.node("node-a")
	s.apply("v1 ServiceAccount replicator:",
		`rbac.authorization.k8s.io/v1 ClusterRole replicator: rules: [{apiGroups: ["*"], resources: ["*"], verbs: [get, list, watch, update, patch]},
			{apiGroups: [""], resources: [events], verbs: [create]}]`)
	s.sh("kubectl create clusterrolebinding replicator --clusterrole=replicator --serviceaccount=$NS:replicator")
	kubeconfig := s.kubeconfigFor("replicator")
	manager, err := s.Launch("kube-controller-manager", "--kubeconfig="+kubeconfig, "--leader-elect=false", "--secure-port=0", "--controllers=replicationcontroller-controller")
	s.must(err)
	defer manager.Stop()
	s.apply("v1 ReplicationController web: spec: {template: {metadata: {labels: {app: web}}, spec: {containers: [{$APP}]}}}")

	f := s.expectEverywhere(want{"RBACForbidden ReplicationController $NS/web", "ServiceAccount $NS/replicator", []string{"is not allowed to create pods"}})
	s.sh(strings.Join(f.Fixes[len(f.Fixes)-1].Commands, "\n"))
	s.expectHealthy()
}

// awaitTryAfter returns just after a try to create a pod that followed so long a pause. The controller's next pause is twice that.
func (s *stage) awaitTryAfter(pause time.Duration) {
	s.Helper()
	s.eventually(func() error {
		log, err := os.ReadFile(s.AuditLog())
		s.must(err)
		var tries []time.Time
		for line := range bytes.Lines(log) {
			var e auditv1.Event
			if bytes.Contains(line, []byte("/namespaces/"+s.namespace+"/pods")) && json.Unmarshal(line, &e) == nil && e.Stage == auditv1.StageResponseComplete {
				tries = append(tries, e.StageTimestamp.Time)
			}
		}
		if n := len(tries); n < 2 || tries[n-1].Sub(tries[n-2]) < pause || time.Since(tries[n-1]) > pause/2 {
			return fmt.Errorf("the controller has tried at %v", tries)
		}
		return nil
	})
}

func TestARefusalThatHasPassedIsNotBlamed(t *testing.T) {
	s := newStage(t)
	s.node("node-a")
	s.apply(deployment("web", 1, "serviceAccountName: late"))
	s.expect(want{is: "ServiceAccountMissing Deployment $NS/web"})
	s.awaitTryAfter(5 * time.Second)
	s.apply("v1 ServiceAccount late:")

	f := s.expect(want{"ControllerBackOff Deployment $NS/web", "", []string{`ServiceAccount "late" exists now`}}, later(2*time.Minute))
	s.sh(strings.Join(f.Fixes[0].Commands, "\n"))
	s.expectHealthy()
}

func TestAJobThatNeverHadAPodIsNotBlamedForItsDeadline(t *testing.T) {
	s := newStage(t)
	s.node("node-a")
	s.apply(strings.Replace(job("migrate", "serviceAccountName: absent"), "spec: {", "spec: {activeDeadlineSeconds: 3600, ", 1))
	s.eventually(func() error {
		_, err := s.Shell("kubectl -n "+s.namespace+" get events | grep FailedCreate", "")
		return err
	})
	s.sh(`k patch job/migrate -p '{"spec":{"activeDeadlineSeconds":1}}'; k wait --timeout=2m job/migrate --for=condition=Failed`)

	f := s.expect(want{"ServiceAccountMissing Job $NS/migrate", "ServiceAccount $NS/absent", []string{"passed its deadline"}})
	if len(verified(f)) > 0 || len(f.Fixes[0].Commands) != 1 {
		t.Errorf("nothing wakes or finishes a failed Job, got %+v", f.Fixes)
	}
	s.sh(f.Fixes[0].Commands[0])
	s.expect(want{is: "JobFailed Job $NS/migrate"})
}

func TestARefusalIsFoundAfterItsEventsHaveExpired(t *testing.T) {
	s := newStage(t)
	s.apply("apps/v1 StatefulSet db: spec: {" + template("db", "priorityClassName: urgent") + "}")
	s.expect(want{is: "ClassMissing StatefulSet $NS/db"})
	dump := s.sh("kubectl get -A -o json sts,pods,pc")
	_, err := s.check(run(t.Context(), dump, "-f", "-", "-n", s.namespace, "-o", "json"), want{is: "ClassMissing StatefulSet $NS/db"})
	s.must(err)
}

func TestWhatOnlyWarnsBlocksNothing(t *testing.T) {
	s := newStage(t)
	s.node("node-a")
	s.sh("kubectl label ns $NS pod-security.kubernetes.io/warn=restricted")
	s.apply(webhook("service: {namespace: $NS, name: guard}", "Ignore"), deployment("web", 2, ""), deployment("idle", 0, "priorityClassName: urgent"),
		"batch/v1 Job held: spec: {suspend: true, template: {spec: {restartPolicy: Never, serviceAccountName: absent, containers: [{$APP}]}}}")
	s.expectHealthy(later(time.Hour))
}
