package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/test/controlplane"
)

// scene stages something stuck. It is staged anew for each of its fixes.
type scene struct {
	name  string
	nodes []string
	// before is applied, and has to be running, before stuck is. The script runs last.
	before, stuck []string
	script        string
	// cause leads the diagnosis, and fixes are the actions of each verified fix, in order.
	cause string
	fixes []string
}

func (s *stage) set(sc scene) {
	s.Helper()
	s.node(sc.nodes...)
	if sc.before != nil {
		s.apply(sc.before...)
		s.eventually(s.finished)
		s.eventually(s.quotasCounted)
	}
	if sc.stuck != nil {
		s.apply(sc.stuck...)
	}
	if sc.script != "" {
		s.sh(sc.script)
	}
	s.settle()
}

func actionsOf(fix finding.Fix) string {
	return strings.Trim(strings.ReplaceAll(fmt.Sprint(fix.Actions), " ", "+"), "[]")
}

// stuckFinding waits for a finding, diagnosed as of a time when every grace period is over.
func (s *stage) stuckFinding(cause string) (f finding.Finding) {
	s.Helper()
	s.eventually(func() error {
		r := s.whystuck("-o", "json", afterGrace())
		report, err := r.report()
		if err != nil || len(report.Findings) == 0 || (cause != "" && string(report.Findings[0].Cause) != cause) {
			return fmt.Errorf("want %s, got exit %d: %s%s", cause, r.code, r.stdout, r.stderr)
		}
		for _, u := range report.Unchecked {
			s.Errorf("unchecked: %v", u)
		}
		f = report.Findings[0]
		return nil
	})
	return f
}

func verified(f finding.Finding) []finding.Fix {
	return slices.DeleteFunc(slices.Clone(f.Fixes), func(fix finding.Fix) bool { return !fix.Verified })
}

// prove runs a fix, and waits for every rollout to finish.
func (s *stage) prove(fix finding.Fix) {
	s.Helper()
	placed := map[string]bool{}
	for _, pod := range s.pods() {
		placed[string(pod.UID)] = pod.Spec.NodeName != ""
	}
	if len(fix.Commands) > 0 {
		_, err := s.Shell(strings.Join(fix.Commands, "\n"+s.between), "")
		s.must(err)
	} else {
		s.provide(fix)
	}
	s.eventually(func() error {
		if err := s.finished(); err != nil {
			return fmt.Errorf("%w\nafter the fix %+v\n%s", err, fix, s.whystuck(afterGrace()).stdout)
		}
		return nil
	})
	for _, pod := range s.pods() {
		if !placed[string(pod.UID)] && !slices.Contains(fix.Nodes, pod.Spec.NodeName) && len(fix.Nodes) == 1 {
			s.Errorf("pod %s is on %s, but the fix said: %s", pod.Name, pod.Spec.NodeName, fix.Outcome)
		}
	}
}

// provide stands in for whoever adds the nodes of a fix.
func (s *stage) provide(fix finding.Fix) {
	s.Helper()
	if !slices.Contains(fix.Actions, finding.AddNode) {
		s.Fatalf("a verified fix has no commands: %+v", fix)
	}
	for document := range strings.SplitSeq(fix.Manifest, "---\n") {
		var sketch corev1.Node
		if s.must(yaml.Unmarshal([]byte(document), &sketch)); sketch.Kind != "Node" {
			s.Fatalf("a fix without commands changes a %s", sketch.Kind)
		}
		_, err := s.Client.CoreV1().Nodes().Create(s.Context(), controlplane.Node(s, sketch.Name, document), metav1.CreateOptions{})
		s.must(err)
	}
}

func (s *stage) pods() []corev1.Pod {
	pods, err := s.Client.CoreV1().Pods(s.namespace).List(s.Context(), metav1.ListOptions{})
	s.must(err)
	return pods.Items
}

// finished asks the controllers, and not whystuck, whether every workload has all its pods, up to date and ready.
func (s *stage) finished() error { return s.finishedWith(s.pods) }

// rolledOut is finished by the measure of kubectl rollout status, which does not wait for old pods to stop.
func (s *stage) rolledOut() error {
	return s.finishedWith(func() []corev1.Pod {
		return slices.DeleteFunc(s.pods(), func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	})
}

func (s *stage) finishedWith(pods func() []corev1.Pod) error {
	ctx, all, apps := s.Context(), metav1.ListOptions{}, s.Client.AppsV1()
	var unfinished []string
	require := func(name string, observed bool, want int32, have ...int32) {
		if !observed || slices.ContainsFunc(have, func(n int32) bool { return n != want }) {
			unfinished = append(unfinished, fmt.Sprintf("%s has %v of %d", name, have, want))
		}
	}
	deployments, err := apps.Deployments(s.namespace).List(ctx, all)
	s.must(err)
	for _, d := range deployments.Items {
		require(d.Name, d.Status.ObservedGeneration == d.Generation, *d.Spec.Replicas, d.Status.Replicas, d.Status.UpdatedReplicas, d.Status.AvailableReplicas)
	}
	sets, err := apps.StatefulSets(s.namespace).List(ctx, all)
	s.must(err)
	for _, set := range sets.Items {
		require(set.Name, set.Status.ObservedGeneration == set.Generation, *set.Spec.Replicas, set.Status.Replicas, set.Status.UpdatedReplicas, set.Status.ReadyReplicas)
	}
	daemons, err := apps.DaemonSets(s.namespace).List(ctx, all)
	s.must(err)
	for _, set := range daemons.Items {
		require(set.Name, set.Status.ObservedGeneration == set.Generation, set.Status.DesiredNumberScheduled, set.Status.UpdatedNumberScheduled, set.Status.NumberReady)
	}
	jobs, err := s.Client.BatchV1().Jobs(s.namespace).List(ctx, all)
	s.must(err)
	for _, job := range jobs.Items {
		w, _ := kube.WorkloadOf(&job)
		require(job.Name, true, w.Desired, w.Ready)
	}
	for _, pod := range pods() {
		if !kube.PodReady(&pod) || pod.DeletionTimestamp != nil {
			unfinished = append(unfinished, "pod "+pod.Name+" is not ready")
		}
	}
	if len(unfinished) > 0 {
		return fmt.Errorf("not finished: %s", strings.Join(unfinished, "; "))
	}
	return nil
}

func statefulSet(name string, replicas int, podSpec, more string) string {
	return fmt.Sprintf("apps/v1 StatefulSet %s: spec: {replicas: %d, %s, %s}", name, replicas, template(name, podSpec), more)
}

func job(name, podSpec string) string {
	return fmt.Sprintf("batch/v1 Job %s: spec: {template: {spec: %s}}", name, withContainer("restartPolicy: Never, "+podSpec))
}

func cronJob(name, podSpec string) string {
	return fmt.Sprintf(`batch/v1 CronJob %s: spec: {schedule: "0 0 29 2 *", jobTemplate: {spec: {template: {spec: %s}}}}`, name, withContainer("restartPolicy: Never, "+podSpec))
}

func daemonSet(name, podSpec string) string {
	return "apps/v1 DaemonSet " + name + ": spec: {" + template(name, podSpec) + "}"
}

func spread(key, more string) string {
	return fmt.Sprintf("topologySpreadConstraints: [{maxSkew: 1, topologyKey: %s, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}, %s}]", key, more)
}

func hostPort(port int) string {
	return fmt.Sprintf("containers: [{$APP, ports: [{containerPort: 80, hostPort: %d}]}]", port)
}

var (
	two      = []string{"node-a", "node-b"}
	disk     = []string{volume("disk", "ReadWriteOnce", "5Gi", ""), claim("data", "ReadWriteOnce", "storageClassName: $NS")}
	gpuNode  = "gpu: metadata: {labels: {pool: gpu}}, spec: {taints: [{key: dedicated, value: gpu, effect: NoSchedule}]}"
	secretly = `containers: [{$APP, env: [{name: TOKEN, value: canary-value}], resources: {requests: {cpu: 3}}}]`
)

const (
	onB             = "nodeSelector: {kubernetes.io/hostname: node-b}"
	release         = "k set image deploy/web app=example.test/app:2"
	untilQuotaHolds = "while k run probe --image=app --dry-run=server; do sleep 0.1; done; "
	// toB has the next pod land on node-b.
	toB = "kubectl cordon node-a; %s; k wait pod --for=condition=PodScheduled --all; kubectl uncordon node-a"
)

func quota(hard string) string { return "v1 ResourceQuota budget: spec: {hard: {" + hard + "}}" }

func autoscaler(least, most int) string {
	return fmt.Sprintf("autoscaling/v2 HorizontalPodAutoscaler web: spec: {minReplicas: %d, maxReplicas: %d, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}", least, most)
}

func scenes() []scene {
	web := func(replicas int, podSpec string) []string { return []string{deployment("web", replicas, podSpec)} }
	return []scene{
		{name: "a request is a little too large", nodes: two, stuck: web(3, requests("cpu: 1200m")), cause: "InsufficientResources",
			fixes: []string{"SetResources", "AddNode", "SetReplicas"}},
		{name: "a request lacks its unit", nodes: two, stuck: web(2, requests("cpu: 500")), cause: "InsufficientResources", fixes: []string{"SetResources"}},
		{name: "a rollout cannot surge", nodes: two, before: web(2, requests("memory: 3Gi")), script: release, cause: "InsufficientResources",
			fixes: []string{"SetStrategy", "SetResources", "AddNode"}},
		{name: "a label is misspelt", nodes: []string{"node-a: metadata: {labels: {disktype: nvme-fast}}", "node-b"}, stuck: web(2, "nodeSelector: {disktype: nvme-fats}"),
			cause: "NodeSelectorMismatch", fixes: []string{"CorrectName", "WidenNodeChoice"}},
		{name: "the selected node is tainted and short too", nodes: []string{gpuNode}, stuck: web(1, "nodeSelector: {pool: gpu}, "+requests("cpu: 2500m")),
			cause: "InsufficientResources", fixes: []string{"SetResources+Tolerate", "AddNode", "RemoveTaint+SetResources"}},
		{name: "only the control plane is left", nodes: []string{controlPlaneNode}, stuck: web(1, ""), cause: "UntoleratedTaint", fixes: []string{"AddNode", "Tolerate"}},
		{name: "two workloads wait for a cordoned node", nodes: []string{"node-a: spec: {unschedulable: true}"}, stuck: append(web(1, ""), deployment("api", 2, "")),
			cause: "NodeCordoned", fixes: []string{"Uncordon", "AddNode"}},
		{name: "there are no nodes", stuck: web(2, requests("cpu: 3")), cause: "NoNodes", fixes: []string{"AddNode"}},
		{name: "three replicas shun each other on two nodes", nodes: two, stuck: web(3, affinity("podAntiAffinity", "web")), cause: "PodAntiAffinityConflict",
			fixes: []string{"RelaxAffinity+SetStrategy", "AddNode", "SetReplicas"}},
		{name: "anti-affinity blocks a rollout", nodes: two, before: web(2, affinity("podAntiAffinity", "web")), script: release, cause: "PodAntiAffinityConflict",
			fixes: []string{"SetStrategy", "AddNode"}},
		{name: "its partner's label is misspelt", nodes: two, before: []string{deployment("cache", 1, "")}, stuck: web(2, affinity("podAffinity", "cahce")),
			cause: "PodAffinityUnsatisfied", fixes: []string{"CorrectName", "RelaxAffinity"}},
		{name: "a tainted zone counts as empty", nodes: []string{inZone("node-a", "a"), inZone("node-b", "b") + ", spec: {taints: [{key: dedicated, effect: NoSchedule}]}"},
			stuck: web(3, spread("topology.kubernetes.io/zone", "")), cause: "TopologySpreadUnsatisfied", fixes: []string{"RelaxSpread", "Tolerate", "SetReplicas"}},
		{name: "a DaemonSet's host port is taken", nodes: two, before: []string{podOn("old", "node-a", hostPort(9100))}, stuck: []string{daemonSet("agent", hostPort(9100))},
			cause: "HostPortConflict", fixes: []string{"ChangeHostPort", "DropHostPort"}},
		{name: "a StatefulSet's pod has to be deleted", nodes: two, stuck: []string{statefulSet("db", 3, requests("cpu: 1100m"), "updateStrategy: {type: RollingUpdate}")},
			cause: "InsufficientResources", fixes: []string{"SetResources", "AddNode", "SetReplicas"}},
		{name: "a Job's template is immutable", nodes: two, stuck: []string{job("once", secretly)}, cause: "InsufficientResources", fixes: []string{"SetResources", "AddNode"}},
		{name: "a bare pod is immutable", nodes: two, stuck: []string{"v1 Pod lone: spec: {" + secretly + "}"}, cause: "InsufficientResources", fixes: []string{"SetResources", "AddNode"}},
		{name: "a bare pod can gain a toleration", nodes: []string{gpuNode, "node-a"}, stuck: []string{"v1 Pod lone: spec: " + withContainer("nodeSelector: {pool: gpu}")},
			cause: "UntoleratedTaint", fixes: []string{"Tolerate", "LabelNode", "WidenNodeChoice"}},
		{name: "a gate is never lifted", nodes: two, stuck: web(2, "schedulingGates: [{name: example.test/approval}]"), cause: "SchedulingGated", fixes: []string{"LiftGate"}},
		{name: "its scheduler does not run", nodes: two, stuck: web(2, "schedulerName: gang"), cause: "SchedulerAbsent", fixes: []string{"SetScheduler"}},
		{name: "a CronJob shares a claim with a Deployment", nodes: two, before: append(slices.Clone(disk), deployment("web", 1, mountsData+", nodeSelector: {kubernetes.io/hostname: node-a}"), cronJob("sweeper", mountsData)),
			script: fmt.Sprintf(toB, "k create job sweeper-29000000 --from=cronjob/sweeper; sleep 1"), cause: "VolumeMultiAttach", fixes: []string{"Colocate"}},
		{name: "a rollout waits for its own volume", nodes: []string{"node-a", "node-b: spec: {unschedulable: true}"}, before: append(slices.Clone(disk), deployment("web", 1, mountsData)),
			script: "kubectl uncordon node-b; " + fmt.Sprintf(toB, release+"; sleep 1"), cause: "VolumeMultiAttach", fixes: []string{"SetStrategy", "Colocate"}},
		{name: "a rollout waits for its own ReadWriteOncePod claim", nodes: two, script: release, cause: "ClaimInUse", fixes: []string{"SetStrategy"},
			before: []string{volume("disk", "ReadWriteOncePod", "5Gi", ""), claim("data", "ReadWriteOncePod", "storageClassName: $NS"), deployment("web", 1, mountsData)}},
		{name: "a claim's name is misspelt", nodes: two, before: disk, stuck: web(1, "volumes: [{name: data, persistentVolumeClaim: {claimName: dtaa}}]"), cause: "ClaimMissing", fixes: []string{"CorrectName"}},
		{name: "a claim's class is misspelt", nodes: two, cause: "StorageClassMissing", fixes: []string{"SetStorageClass"},
			before: []string{"storage.k8s.io/v1 StorageClass $NS-standard: provisioner: kubernetes.io/no-provisioner", strings.Replace(volume("disk", "ReadWriteOnce", "5Gi", ""), "storageClassName: $NS", "storageClassName: $NS-standard", 1)},
			stuck:  []string{claim("data", "ReadWriteOnce", "storageClassName: $NS-standrad"), deployment("web", 1, mountsData)}},
		{name: "a volume is Released", nodes: two, before: disk, cause: "NoMatchingVolume", fixes: []string{"ReleaseVolume"},
			script: "k wait pvc/data --for=jsonpath={.status.phase}=Bound; k get pvc data -o jsonpath='{.metadata.annotations.kubectl\\.kubernetes\\.io/last-applied-configuration}' >$HOME/$NS.json; k delete pvc data; " +
				"k wait pv/disk-$NS --for=jsonpath={.status.phase}=Released; k apply -f $HOME/$NS.json; k run lone --image=app --overrides='{\"spec\":{\"volumes\":[{\"name\":\"d\",\"persistentVolumeClaim\":{\"claimName\":\"data\"}}]}}'"},
		{name: "a ConfigMap's name is misspelt", nodes: two, before: []string{"v1 ConfigMap settings:"}, stuck: web(2, mountsConfigMap("setings")), cause: "ConfigMissing", fixes: []string{"CorrectName"}},
		{name: "a quota is used up", nodes: two, before: []string{quota("requests.cpu: 1")}, stuck: web(4, requests("cpu: 400m")), cause: "QuotaExceeded",
			fixes: []string{"RaiseQuota", "SetResources+SetStrategy", "SetReplicas"}},
		{name: "a quota cannot surge", nodes: two, before: web(2, ""), script: "k create quota budget --hard=pods=2; k wait quota/budget --for=jsonpath={.status.used.pods}=2; " + untilQuotaHolds + release, cause: "QuotaExceeded", fixes: []string{"SetStrategy", "RaiseQuota"}},
		{name: "two workloads share a quota", nodes: two, before: []string{quota("pods: 0")}, stuck: append(web(2, ""), job("once", "")), cause: "QuotaExceeded", fixes: []string{"RaiseQuota"}},
		{name: "a quota allows no further ReplicaSet", nodes: two, before: []string{quota("count/replicasets.apps: 1")}, stuck: web(1, requests("cpu: 2500m")),
			script: "k wait quota/budget --for='jsonpath={.status.used.count/replicasets\\.apps}=1'", cause: "InsufficientResources", fixes: []string{"AddNode", "SetResources+RaiseQuota"}},
		{name: "an autoscaler would undo fewer replicas", nodes: two, before: []string{quota("pods: 2"), autoscaler(3, 8)}, stuck: web(3, ""), cause: "QuotaExceeded",
			fixes: []string{"RaiseQuota", "SetReplicas"}},
		{name: "a LimitRange ties the limit to the request", nodes: two, before: []string{"v1 LimitRange house: spec: {limits: [{type: Container, maxLimitRequestRatio: {cpu: 1}}]}"},
			stuck: web(1, "containers: [{$APP, resources: {limits: {cpu: 3}}}]"), cause: "InsufficientResources", fixes: []string{"SetResources", "AddNode"}},
		{name: "an open node would take a StatefulSet's old pods", nodes: []string{"node-a: spec: {unschedulable: true}"}, stuck: []string{statefulSet("db", 3, requests("cpu: 1100m"), "")},
			cause: "NodeCordoned", fixes: []string{"Uncordon+SetResources", "AddNode"}},
		{name: "a quota requires limits", nodes: two, before: []string{quota("limits.memory: 4Gi")}, stuck: []string{daemonSet("agent", "")}, cause: "QuotaExceeded", fixes: []string{"SetResources"}},
		{name: "a LimitRange has a maximum", nodes: two, before: []string{"v1 LimitRange house: spec: {limits: [{type: Container, max: {memory: 256Mi}}]}"},
			stuck: web(2, "containers: [{$APP, resources: {limits: {memory: 1Gi}}}]"), cause: "LimitRangeViolation", fixes: []string{"SetResources"}},
		{name: "a default limit is below the request", nodes: two, before: []string{"v1 LimitRange house: spec: {limits: [{type: Container, default: {cpu: 250m}}]}"},
			stuck: web(1, requests("cpu: 800m")), cause: "LimitRangeViolation", fixes: []string{"SetResources"}},
		{name: "a ServiceAccount is misspelt", nodes: two, before: []string{"v1 ServiceAccount builder:"}, stuck: web(2, "serviceAccountName: biulder"),
			cause: "ServiceAccountMissing", fixes: []string{"CorrectName", "CreateObject"}},
		{name: "a missing ServiceAccount hides a request that is too large", nodes: two, stuck: []string{statefulSet("db", 1, "serviceAccountName: absent, "+requests("cpu: 2500m"), "")},
			cause: "ServiceAccountMissing", fixes: []string{"CreateObject+SetResources"}},
		{name: "a PriorityClass is missing", nodes: two, stuck: []string{job("once", "priorityClassName: urgent-$NS")}, cause: "ClassMissing", fixes: []string{"CreateObject", "RemoveClass"}},
		{name: "Pod Security wants a security context", nodes: two, cause: "PodSecurityViolation", fixes: []string{"SetSecurityContext", "LowerPodSecurity"},
			script: "kubectl label ns $NS pod-security.kubernetes.io/enforce=restricted; while k run probe --image=app --dry-run=server; do sleep 0.1; done; k create deploy web --image=app --replicas=2"},
	}
}

func TestEveryVerifiedFixFinishesTheRollout(t *testing.T) {
	for _, sc := range scenes() {
		for i, want := range sc.fixes {
			t.Run(sc.name+"/"+want, func(t *testing.T) {
				s := newStage(t)
				s.between = "sleep 0.3\n"
				s.set(sc)
				fixes := verified(s.stuckFinding(sc.cause))
				if i == 0 {
					s.show(afterGrace())
				}
				var got []string
				for _, fix := range fixes {
					got = append(got, actionsOf(fix))
				}
				if !slices.Equal(got, sc.fixes) {
					t.Fatalf("the verified fixes are %q, want %q\n%s", got, sc.fixes, s.whystuck(afterGrace()).stdout)
				}
				s.prove(fixes[i])
				if strings.Contains(fmt.Sprint(sc.stuck), "canary-value") && (strings.Contains(fmt.Sprint(fixes), "canary") || !strings.Contains(s.sh("k get pods -o json"), "canary-value")) {
					t.Errorf("an environment value has to survive, and must not be shown: %v", fixes)
				}
			})
		}
	}
}

// The simulation must refuse the fix that looks right.
func TestRelaxingAntiAffinityAloneDeadlocks(t *testing.T) {
	s := newStage(t)
	s.set(scene{nodes: two, stuck: []string{deployment("web", 3, affinity("podAntiAffinity", "web"))}})
	s.sh(`k patch deploy web -p '{"spec":{"template":{"spec":{"affinity":null}}}}'`)
	s.settle()
	if s.finished() == nil {
		t.Fatal("the rollout has finished")
	}
	fixes := verified(s.stuckFinding("PodAntiAffinityConflict"))
	if len(fixes) == 0 || actionsOf(fixes[0]) != "SetStrategy" {
		t.Fatalf("want another strategy first, got %+v", fixes)
	}
	s.prove(fixes[0])
}

func TestPartialEvidenceNeverVerifies(t *testing.T) {
	s := newStage(t)
	s.set(scene{nodes: two, stuck: []string{
		strings.Replace(deployment("web", 3, requests("cpu: 1200m")), "spec:", "metadata: {annotations: {meta.helm.sh/release-name: shop}}, spec:", 1),
	}})
	s.stuckFinding("InsufficientResources")
	for command, whole := range map[string]bool{
		"kubectl get -A -o yaml " + everything:     true,
		"k get -o yaml pods,deploy,rs,nodes":       false,
		"kubectl get -A -o yaml pods,deploy,rs,ns": false,
		"k describe pods,deploy,rs,nodes":          false,
	} {
		f, err := s.check(run(t.Context(), s.sh(command), "-f", "-", "-n", s.namespace, "-o", "json"), want{is: "InsufficientResources Deployment $NS/web"})
		if s.must(err); (len(verified(f)) > 0) != whole {
			t.Errorf("%s: verified is not %v in %+v", command, whole, f.Fixes)
		}
		if whole && !strings.Contains(f.Fixes[0].Note, "values of release shop") {
			t.Errorf("it does not say that Helm would undo the patch: %+v", f.Fixes[0])
		}
	}
}
