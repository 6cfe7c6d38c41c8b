package integration

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/api/finding"
)

// install serves kinds that take any fields, each written as "group/version Kind Scope", until the test ends.
func (s *stage) install(kinds ...string) {
	s.Helper()
	var definitions, names []string
	for _, kind := range kinds {
		words := strings.Fields(strings.Replace(kind, "/", " ", 1))
		plural := strings.ToLower(words[2]) + "s"
		names = append(names, plural+"."+words[0])
		definitions = append(definitions, fmt.Sprintf(`apiextensions.k8s.io/v1 CustomResourceDefinition %[5]s.%[1]s: spec: {group: %[1]s, scope: %[4]s, names: {kind: %[3]s, plural: %[5]s},
			versions: [{name: %[2]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}`, words[0], words[1], words[2], words[3], plural))
	}
	s.apply(definitions...)
	s.Cleanup(func() { s.sh("kubectl delete crd " + strings.Join(names, " ")) })
	s.awaitServed(names...)
}

// awaitServed waits for discovery to list the resources, which it does some time after they are established.
func (s *stage) awaitServed(resources ...string) {
	s.Helper()
	s.eventually(func() error {
		_, err := s.Shell("kubectl get "+strings.Join(resources, ","), "")
		return err
	})
}

// expectWith is expect, and then requires the same words from a dump and from describe output that include those kinds.
func (s *stage) expectWith(w want, kinds ...string) {
	s.Helper()
	now := afterGrace()
	s.expect(w, now)
	dump := s.sh("kubectl get -A -o yaml pods,deploy,rs,jobs,events,nodes,configmaps," + strings.Join(kinds, ","))
	if _, err := s.check(run(s.Context(), dump, "-f", "-", "-n", s.namespace, "-o", "json", now), w); err != nil {
		s.Errorf("from a dump: %v", err)
	}
	text := s.sh(`for kind in pods jobs nodes ` + strings.Join(kinds, " ") + `; do echo "$ kubectl -n $NS describe $kind"; k describe $kind 2>&1; done
		echo '$ kubectl -n kube-system describe cm cluster-autoscaler-status'; kubectl -n kube-system describe cm cluster-autoscaler-status 2>&1 || true`)
	if _, err := s.check(run(s.Context(), text, "-f", "-", "-n", s.namespace, "-o", "json", now), w); err != nil {
		s.Errorf("from describe: %v\n%s", err, text)
	}
	s.expectServed(w, "--scheduler-wait=0s")
}

func (s *stage) unchecked(args ...string) []finding.Unchecked {
	s.Helper()
	report, err := s.whystuck(append(args, "-o", "json")...).report()
	s.must(err)
	if report.Inconclusive {
		s.Errorf("it should be conclusive: %+v", report)
	}
	return report.Unchecked
}

const crowdedOut = "InsufficientResources Deployment $NS/web"

func TestKarpenterIsReadOnlyWhereItIsInstalled(t *testing.T) {
	s := newStage(t)
	s.node("node-a")
	s.sh("k create rolebinding viewer --clusterrole=view --user=viewer")
	s.apply(deployment("web", 1, requests("cpu: 8")), deployment("fine", 1, ""))
	forbidden := finding.Unchecked{What: "nodepools.karpenter.sh", Why: "forbidden"}
	s.expect(want{is: crowdedOut})
	if all := s.unchecked(); len(all) > 0 || slices.Contains(s.unchecked("--as=viewer"), forbidden) {
		t.Errorf("a kind that is not served is not lacking: %v", all)
	}

	s.install("karpenter.sh/v1 NodePool Cluster", "karpenter.sh/v1 NodeClaim Cluster")
	s.apply(
		`karpenter.sh/v1 NodePool main: spec: {limits: {cpu: 64}, template: {spec: {requirements: [{key: kubernetes.io/arch, operator: In, values: [amd64, arm64]}]}}}, status: {resources: {cpu: "60"}}`,
		`karpenter.sh/v1 NodePool accel: spec: {template: {spec: {taints: [{key: soft, effect: PreferNoSchedule}, {key: gpu, value: "true", effect: NoSchedule}]}}}`)
	s.expectWith(want{crowdedOut, "", []string{"60 of 64 CPUs in use", "accel has the taint gpu=true:NoSchedule"}}, "nodepools")
	s.expect(want{is: crowdedOut}, "--as=viewer")
	if !slices.Contains(s.unchecked("--as=viewer"), forbidden) || slices.Contains(s.unchecked("--as=viewer", "deploy/fine"), forbidden) {
		t.Error("the pools should be asked for, and only for a pod that has no node")
	}

	s.apply(`karpenter.sh/v1 NodeClaim main-x7d4p: status: {conditions: [{type: Launched, status: "True"}]}`)
	if report, err := s.whystuck("-o", "json").report(); err != nil || len(report.Findings) != 0 || len(report.Waiting) != 1 {
		t.Errorf("a node is on its way, so the pod should only be waiting: %+v %v", report, err)
	}
	s.expect(want{crowdedOut, "", []string{"has not joined"}}, later(15*time.Minute))
	s.apply(`karpenter.sh/v1 NodeClaim main-x7d4p: status: {conditions: [{type: Initialized, status: Unknown}, {type: Launched, status: Unknown, reason: LaunchFailed, message: "creating instance: not authorized"}]}`)
	s.expectWith(want{crowdedOut, "", []string{"creating instance: not authorized"}}, "nodepools", "nodeclaims")
}

func TestTheAutoscalersStatusAndAFailedMachine(t *testing.T) {
	s := newStage(t)
	s.node("node-a: metadata: {annotations: {cluster.x-k8s.io/cluster-name: own, cluster.x-k8s.io/cluster-namespace: $NS}}")
	s.install("cluster.x-k8s.io/v1beta1 Machine Namespaced")
	s.apply(deployment("web", 1, requests("cpu: 8")),
		"cluster.x-k8s.io/v1beta1 Machine md-0-abcde: spec: {clusterName: own}, status: {phase: Failed, failureMessage: no such image}")
	s.sh(`kubectl -n kube-system create configmap cluster-autoscaler-status --from-literal=status='autoscalerStatus: Running
nodeGroups:
- health:
    cloudProviderTarget: 2
    maxSize: 5
    status: Healthy
  name: md-0
  scaleUp:
    backoffInfo:
      errorCode: timeout
    status: Backoff
'`)
	t.Cleanup(func() {
		s.must(s.Client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Delete(context.Background(), "cluster-autoscaler-status", metav1.DeleteOptions{}))
	})
	s.expectWith(want{crowdedOut, "", []string{"md-0 is in back-off after a failed scale-up: timeout", "md-0-abcde has failed: no such image"}}, "machines")
}

func TestKueueHoldsASuspendedJob(t *testing.T) {
	s := newStage(t)
	s.install("kueue.x-k8s.io/v1beta1 Workload Namespaced", "kueue.x-k8s.io/v1beta1 LocalQueue Namespaced", "kueue.x-k8s.io/v1beta1 ClusterQueue Cluster")
	s.apply("batch/v1 Job train: metadata: {labels: {kueue.x-k8s.io/queue-name: team}}, spec: {suspend: true, template: {spec: " + withContainer("restartPolicy: Never") + "}}")
	workload := fmt.Sprintf("kueue.x-k8s.io/v1beta1 Workload job-train-4c1d9: metadata: {ownerReferences: [{apiVersion: batch/v1, kind: Job, name: train, uid: %s, controller: true}]}, spec: {queueName: team}, ",
		s.sh("k get job train -o jsonpath={.metadata.uid}"))
	s.apply("kueue.x-k8s.io/v1beta1 LocalQueue team: spec: {clusterQueue: research}",
		`kueue.x-k8s.io/v1beta1 ClusterQueue research: spec: {resourceGroups: [{coveredResources: [cpu], flavors: [{name: fixed, resources: [{name: cpu, nominalQuota: 8}]}, {name: spot, resources: [{name: cpu, nominalQuota: 64}]}]}]},
			status: {flavorsReservation: [{name: spot, resources: [{borrowed: "0", name: cpu, total: "60"}]}]}`,
		workload+`status: {conditions: [{type: QuotaReserved, status: "False", message: "couldn't assign flavors to pod set main: insufficient unused quota for cpu in flavor spot, 12 more needed"}]}`)
	w := want{"QueueWait Job $NS/train", "ClusterQueue research", []string{"64 CPUs in flavor spot, with 60 CPUs reserved"}}
	s.expectWith(w, "workloads.kueue.x-k8s.io", "localqueues", "clusterqueues")
	s.expect(w, "job/train", afterGrace())

	s.apply(workload + `status: {conditions: [{type: Admitted, status: "True"}]}`)
	s.expectHealthy(afterGrace())
}

func TestVolcanoHoldsAGroupThatHasNoPods(t *testing.T) {
	s := newStage(t)
	s.install("scheduling.volcano.sh/v1beta1 PodGroup Namespaced", "scheduling.volcano.sh/v1beta1 Queue Cluster")
	const group = "scheduling.volcano.sh/v1beta1 PodGroup sim: spec: {minMember: 6, queue: weather, minResources: {nvidia.com/gpu: 12, ephemeral-storage: 1Gi}}, "
	s.apply("scheduling.volcano.sh/v1beta1 Queue weather: spec: {capability: {nvidia.com/gpu: 8}}, status: {state: Open}", group+"status: {phase: Pending}")
	w := want{"QueueWait PodGroup $NS/sim", "Queue weather", []string{"capped at 8 nvidia.com/gpu"}}
	s.expectWith(w, "podgroups.scheduling.volcano.sh", "queues")
	s.expect(w, "podgroups.scheduling.volcano.sh/sim", afterGrace())

	s.apply(group + "status: {phase: Running}")
	s.expectHealthy(afterGrace())
}
