package integration

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/test/controlplane"
)

func (s *stage) predict(manifests string, args ...string) finding.Report {
	s.Helper()
	args = append([]string{"check", "-f", "-", "-n", s.namespace, "--kubeconfig", s.Kubeconfig}, args...)
	report, err := run(s.Context(), manifests, append(args, "-o", "json")...).report()
	s.must(err)
	if s.showing() {
		s.Log("\n" + run(s.Context(), manifests, args...).stdout)
	}
	return report
}

func mountsConfigMap(name string) string {
	return "containers: [{$APP, volumeMounts: [{name: c, mountPath: /etc/app}]}], volumes: [{name: c, configMap: {name: " + name + "}}]"
}

func causes(report finding.Report) (codes []string) {
	for _, f := range report.Findings {
		codes = append(codes, string(f.Cause))
	}
	return codes
}

// The scenes that a fix is proven on are also foreseen, live and from a dump, with the same cause and a verified fix.
func TestCheckPredictsWhatGetsStuck(t *testing.T) {
	for _, sc := range scenes() {
		if sc.script != "" {
			continue
		}
		t.Run(sc.name, func(t *testing.T) {
			s, manifests := newStage(t), sc.stuck
			sc.stuck = nil
			s.set(sc)
			const census = "k get pods,deploy,sts,ds,jobs,pvc -o name"
			before := s.sh("kubectl get -A -o yaml " + everything + ",configmaps >$HOME/$NS.yaml; " + census)
			for _, args := range [][]string{nil, {"--cluster", filepath.Join(s.Dir, s.namespace+".yaml")}} {
				report := s.predict(s.manifests(manifests...), args...)
				// A dump has no trace of a list that is empty.
				if len(sc.nodes) == 0 && args != nil {
					continue
				}
				if got := causes(report); !slices.Equal(got, []string{sc.cause}) || len(verified(report.Findings[0])) == 0 || report.Findings[0].Location.Line == 0 {
					t.Errorf("%v: want %s with a line and a verified fix, got %+v", args, sc.cause, report)
				}
			}
			if s.sh(census) != before {
				t.Error("checking has changed the cluster")
			}
		})
	}
}

func TestCheckReplaysAnUpdateAsARollout(t *testing.T) {
	s := newStage(t)
	web := deployment("web", 2, affinity("podAntiAffinity", "web")+", containers: [{$APP, env: [{name: MODE, value: first}]}]")
	s.set(scene{nodes: two, before: []string{web}})
	s.apply(deployment("other", 1, requests("cpu: 9")))
	if got := causes(s.predict(s.manifests(web))); got != nil {
		t.Errorf("the same manifest again starts no rollout, and another workload is not its concern: %v", got)
	}
	report := s.predict(s.manifests(strings.Replace(web, "first", "second", 1)))
	if got := causes(report); !slices.Equal(got, []string{"PodAntiAffinityConflict"}) || actionsOf(verified(report.Findings[0])[0]) != "SetStrategy" || verified(report.Findings[0])[0].Commands != nil {
		t.Errorf("a new environment value makes a rollout that blocks itself, which the manifest has to fix: %+v", report)
	}
	if report := s.predict(s.manifests(strings.ReplaceAll(web, "app: web", "app: shop"))); !strings.Contains(fmt.Sprint(report.Findings), "spec.selector differs") {
		t.Errorf("a selector cannot be changed: %+v", report)
	}
}

func TestCheckKnowsWhatElseHappensOnApplying(t *testing.T) {
	const usesToken = "containers: [{$APP, env: [{name: T, valueFrom: {secretKeyRef: {name: key, key: token}}}]}]"
	hook := strings.Replace(job("migrate", "serviceAccountName: own"), "spec:", "metadata: {annotations: {helm.sh/hook: pre-install}}, spec:", 1)
	late := "storage.k8s.io/v1 StorageClass $NS: provisioner: disks.example.test, volumeBindingMode: WaitForFirstConsumer"
	db := statefulSet("db", 2, "", "volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], storageClassName: $NS, resources: {requests: {storage: 1Gi}}}}]")
	for name, tt := range map[string]struct {
		before, input []string
		// cause is empty if there must be no finding. With offline, the answer is the same without a cluster.
		cause, says string
		offline     bool
	}{
		"an autoscaler sets the replicas":         {input: []string{deployment("web", 1, affinity("podAntiAffinity", "web")), autoscaler(3, 5)}, cause: "PodAntiAffinityConflict", says: "2 of its 3 pods"},
		"an autoscaler shares a claim out":        {input: append(slices.Clone(disk), deployment("web", 1, mountsData), autoscaler(3, 5)), cause: "VolumeMultiAttach", offline: true},
		"a hook runs before its account is there": {input: []string{"v1 ServiceAccount own:", hook}, cause: "ServiceAccountMissing", says: "pre-install hook", offline: true},
		"a hook's account is there already":       {before: []string{"v1 ServiceAccount own:"}, input: []string{"v1 ServiceAccount own:", hook}},
		"a controller fills a token in": {offline: true, input: []string{
			"v1 Secret key: metadata: {annotations: {kubernetes.io/service-account.name: default}}, type: kubernetes.io/service-account-token", deployment("web", 1, usesToken)}},
		"a placeholder has been filled": {before: []string{"v1 Secret key: stringData: {token: canary-value}"}, input: []string{"v1 Secret key:", deployment("web", 1, usesToken)}},
		"nothing fills an empty Secret": {input: []string{"v1 Secret key:", deployment("web", 1, usesToken)}, cause: "ConfigMissing", offline: true},
		"a backup mounts a StatefulSet's claim": {input: []string{late, db, cronJob("backup", "volumes: [{name: d, persistentVolumeClaim: {claimName: data-db-0}}]")},
			cause: "VolumeMultiAttach", says: "statefulset.kubernetes.io/pod-name: db-0", offline: true},
		"two CronJobs take turns with a claim": {input: append(slices.Clone(disk), cronJob("early", mountsData), cronJob("late", mountsData)), offline: true},
		"its node does not exist":              {input: []string{deployment("web", 1, "nodeName: gone")}, cause: "NodeSelectorMismatch", says: "nodeName: gone"},
		"a Service becomes headless": {before: []string{"v1 Service web: spec: {ports: [{port: 80}]}"}, input: []string{"v1 Service web: spec: {clusterIP: None, ports: [{port: 80}]}"},
			cause: "InvalidManifest", says: "spec.clusterIP differs"},
		"an immutable Secret changes": {before: []string{"v1 Secret key: immutable: true, stringData: {token: first}"}, input: []string{"v1 Secret key: immutable: true, stringData: {token: canary-value}"},
			cause: "InvalidManifest", says: "data differs"},
		"a bare pod's environment changes": {before: []string{"v1 Pod lone: spec: {containers: [{$APP}]}"}, input: []string{"v1 Pod lone: spec: {containers: [{$APP, env: [{name: A, value: canary-value}]}]}"},
			cause: "InvalidManifest", says: "spec differs"},
		"a bare pod stays as it is": {before: []string{"v1 Pod lone: spec: {containers: [{$APP}]}"}, input: []string{"v1 Pod lone: spec: {containers: [{$APP}]}"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			s.set(scene{nodes: two, before: tt.before})
			reports := []finding.Report{s.predict(s.manifests(tt.input...))}
			if tt.offline {
				reports = append(reports, s.predict(s.manifests(tt.input...), "--offline"))
			}
			for i, report := range reports {
				if told := fmt.Sprint(report); strings.Join(causes(report), " ") != tt.cause || !strings.Contains(told, tt.says) || strings.Contains(told, "canary") {
					t.Errorf("report %d: want %q that says %q, got %s", i, tt.cause, tt.says, told)
				}
			}
		})
	}
}

func TestCheckKnowsThatANewNamespaceGetsItsCA(t *testing.T) {
	s := newStage(t)
	s.set(scene{nodes: two})
	mounting := func(name string) []string {
		return causes(s.predict(fmt.Sprintf(`{apiVersion: v1, kind: Namespace, metadata: {name: unborn}}
---
{apiVersion: v1, kind: Pod, metadata: {name: web, namespace: unborn}, spec: {containers: [{name: app, image: app, volumeMounts: [{name: ca, mountPath: /ca}]}], volumes: [{name: ca, configMap: {name: %s}}]}}`, name)))
	}
	if given, lacking := mounting("kube-root-ca.crt"), mounting("other-ca.crt"); len(given) > 0 || !slices.Equal(lacking, []string{"ConfigMissing"}) {
		t.Errorf("got %q for the cluster's CA and %q for another", given, lacking)
	}
}

func TestCheckKnowsThatAStatefulSetKeepsItsBrokenPod(t *testing.T) {
	s := newStage(t)
	db := statefulSet("db", 1, "", "")
	s.set(scene{nodes: two, before: []string{db}})
	s.sh(`k patch pod db-0 --subresource=status --type=merge -p '{"status":{"conditions":[],"containerStatuses":[{"name":"app","image":"example.test/app","imageID":"","ready":false,"restartCount":0,` +
		`"state":{"waiting":{"reason":"ErrImagePull","message":"example.test/app:latest: not found"}}}]}}'`)
	report := s.predict(s.manifests(strings.Replace(db, "$APP", "name: app, image: example.test/app:2", 1)))
	if len(report.Findings) != 1 || !strings.Contains(fmt.Sprint(report.Findings[0].Fixes), "delete pod/db-0") {
		t.Errorf("the old pod has to be deleted: %+v", report)
	}
}

func TestCheckAsksTheRealWebhooks(t *testing.T) {
	s := newStage(t)
	s.node("node-a")
	url, ca := denier(t, "images must be signed")
	s.apply(webhook(fmt.Sprintf("url: %q, caBundle: %s", url, ca), "Fail"), "v1 ServiceAccount viewer:")
	s.untilRefused(probePod)
	manifests := s.manifests("v1 ServiceAccount own:", statefulSet("db", 1, "serviceAccountName: own", ""))
	if report := s.predict(manifests); !slices.Equal(causes(report), []string{"AdmissionDenied"}) || !strings.Contains(report.Findings[0].Detail, "images must be signed") {
		t.Errorf("want the webhook's denial, got %+v", report)
	}
	s.sh("k create rolebinding viewer --clusterrole=view --serviceaccount=$NS:viewer")
	for why, report := range map[string]finding.Report{
		"forbidden":                        s.predict(manifests, "--kubeconfig", s.kubeconfigFor("viewer")),
		"its namespace does not exist yet": s.predict(s.manifests("v1 Namespace new-$NS:")+"\n"+manifests, "-n", "new-"+s.namespace),
	} {
		if len(report.Findings) > 0 || !slices.ContainsFunc(report.Unchecked, func(u finding.Unchecked) bool { return strings.Contains(u.What, "dry run") && u.Why == why }) {
			t.Errorf("want the dry run unchecked as %q, got %+v", why, report)
		}
	}
}

func (s *stage) helm(args ...string) string {
	s.Helper()
	cmd := exec.Command(filepath.Join(controlplane.Bin(), "helm"), args...)
	cmd.Env = []string{"HOME=" + s.Dir, "KUBECONFIG=" + s.Kubeconfig}
	out, err := cmd.Output()
	s.must(err)
	return string(out)
}

func TestCorrectChartsHaveNoFindings(t *testing.T) {
	s := newStage(t)
	scaffold := filepath.Join(t.TempDir(), "scaffold")
	s.helm("create", scaffold)
	for _, chart := range [][]string{
		{scaffold}, {scaffold, "--set", "replicaCount=3,ingress.enabled=true,autoscaling.enabled=true,serviceAccount.create=false"},
		{"testdata/charts/shop"}, {"testdata/charts/shop", "--set", "replicas=3"}, {"testdata/charts/store"}, {"testdata/charts/store", "--set", "restricted=false"},
	} {
		t.Run(strings.Join(append([]string{filepath.Base(chart[0])}, chart[1:]...), " "), func(t *testing.T) {
			s := newStage(t)
			s.node(inZone("node-a", "a"), inZone("node-b", "b"), inZone("node-c", "c"))
			s.apply(volume("a", "ReadWriteOnce", "5Gi", ""), volume("b", "ReadWriteOnce", "5Gi", ""), volume("c", "ReadWriteOnce", "5Gi", ""))
			manifests := s.helm(append([]string{"template", "demo", "-n", s.namespace, "--set", "storageClass=" + s.namespace}, chart...)...)
			for _, args := range [][]string{nil, {"--offline"}} {
				if report := s.predict(manifests, args...); len(report.Findings) > 0 || report.Checked.Workloads == 0 {
					t.Errorf("%v: %+v", args, report)
				}
			}
			_, err := s.Shell("kubectl -n "+s.namespace+" apply -f -", manifests)
			s.must(err)
			s.settle()
			s.eventually(s.finished)
			if report := s.predict(manifests); len(report.Findings) > 0 {
				t.Errorf("once it is applied: %+v", report)
			}
		})
	}
}

func TestAWrongNindentIsTracedToItsTemplate(t *testing.T) {
	s := newStage(t)
	manifests := s.helm("template", "demo", "testdata/charts/shop", "--set", "sweeperIndent=8")
	if _, err := s.Shell("kubectl -n "+s.namespace+" apply --dry-run=server -f -", manifests); err == nil {
		t.Error("the API server takes it")
	}
	report := s.predict(manifests, "--offline")
	if got := causes(report); !slices.Contains(got, "InvalidManifest") || !slices.Contains(got, "VolumeMultiAttach") || len(got) != 2 {
		t.Fatalf("got %+v", report)
	}
	for _, text := range []string{"shop/templates/sweeper.yaml", "belongs under spec.jobTemplate.spec.template.spec.affinity", "nindent"} {
		if !strings.Contains(fmt.Sprint(report.Findings), text) {
			t.Errorf("it does not say %q: %+v", text, report.Findings)
		}
	}
}
