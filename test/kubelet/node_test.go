package kubelet

import (
	"time"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
)

func killedKubelet(s *stage) {
	s.apply(deployment("web", 1, lostNode, ""), deployment("queue", 1, lostNode, ""))
	s.awaitRollout("web")
	s.awaitRollout("queue")
	s.sh("echo >" + lostNode + "/kill-kubelet")
	s.expect(nil, want{cause: cause.NodeLost, subject: "Node " + lostNode, pods: 2, says: []string{"stopped reporting"}})
}

func hangingCNI(s *stage) {
	s.apply(deployment("earlier", 1, hangingNode, ""))
	s.awaitRollout("earlier")
	s.onCNI(hangingNode, "ADD", "exec sleep 3600")
	s.apply(deployment("web", 2, hangingNode, ""), deployment("queue", 1, hangingNode, ""), deployment("cache", 1, hangingNode, ""),
		deployment("agent", 1, hangingNode, "", "hostNetwork: true"))
	s.awaitRollout("agent")
	if report := s.expect([]string{"--stall-wait=1h"}); len(report.Waiting) != 3 {
		s.Errorf("within the threshold, want three workloads waiting, got %+v", report.Waiting)
	}
	stall := want{cause: cause.PostBindStartupStall, subject: "Node " + hangingNode, pods: 4, severity: finding.High,
		says: []string{"4 pods are stalled in this way on node " + hangingNode, "PodReadyToStartContainers is False"}}
	s.expect([]string{later(11 * time.Minute)}, stall)
	stall.severity = finding.Critical
	s.expect([]string{later(31 * time.Minute)}, stall)

	// Asked about one workload, it still counts the others on the node.
	stall.subject, stall.culprit, stall.pods = "Deployment hanging-cni/queue", stall.subject, 1
	s.expect([]string{later(31 * time.Minute), "deploy/queue"}, stall)
}

func exhaustedRange(s *stage) {
	// A /30 has one address beside its gateway's.
	s.sh(`sed -i 's,\.0/24,.0/30,' ` + fullNode + `/cni/conf/10-pods.conflist`)
	s.apply(deployment("earlier", 1, fullNode, ""))
	s.awaitRollout("earlier")
	s.apply(deployment("web", 2, fullNode, ""), deployment("queue", 1, fullNode, ""))
	s.expect(nil, want{cause: cause.IPExhaustion, subject: "Node " + fullNode, pods: 3, severity: finding.Critical,
		says: []string{"3 pods are stalled in this way on node " + fullNode}})
}

func noCNI(s *stage) {
	s.sh("rm " + noCNINode + "/cni/conf/10-pods.conflist")
	s.sh("k wait --timeout=5m --for=condition=Ready=False node/" + noCNINode)
	s.apply(deployment("web", 1, noCNINode, "", "nodeName: "+noCNINode), deployment("queue", 1, noCNINode, "", "nodeName: "+noCNINode))
	// Every node of this cluster has only just joined, which earns it time to set up its network.
	s.expect([]string{"--node-wait=0s"}, want{cause: cause.NetworkNotReady, subject: "Node " + noCNINode, pods: 2})
}

func stuckTeardown(s *stage) {
	s.apply(deployment("web", 1, soundNode, ""))
	s.awaitRollout("web")
	s.onCNI(soundNode, "DEL", `case $CNI_ARGS in *K8S_POD_NAMESPACE=`+s.namespace+`*)
		echo '{"cniVersion":"1.0.0","code":11,"msg":"the address store is locked"}'; exit 1;; esac`)
	s.sh("kn scale deployment/web --replicas=0")
	s.expect([]string{"--delete-wait=5s"}, want{cause: cause.TerminationStuck, subject: "Deployment stuck-teardown/web", culprit: "Node " + soundNode, pods: 1,
		says: []string{"cannot stop it", "the address store is locked"}})
}
