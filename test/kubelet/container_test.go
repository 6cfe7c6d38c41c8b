package kubelet

import (
	"fmt"
	"time"

	"github.com/whystuck/whystuck/internal/api/cause"
)

// broken is a fault of one container, which is the only finding in its namespace.
func broken(container string, w want, flags ...string) fault {
	return func(s *stage) {
		s.apply(deployment("web", 1, soundNode, container))
		w.subject, w.pods = "Deployment "+s.namespace+"/web", 1
		s.expect(flags, w)
	}
}

// pullSecrets stages what a registry answers alike: no secret, a missing one and a wrong one. The right one is no finding.
func pullSecrets(s *stage) {
	secret := func(name, password string) string {
		return fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: %s}, type: kubernetes.io/dockerconfigjson,
			stringData: {.dockerconfigjson: '{"auths": {"127.0.0.1:5001": {"username": "test", "password": "%s"}}}'}}`, name, password)
	}
	with := func(name, secrets string) string {
		return deployment(name, 1, soundNode, "image: '127.0.0.1:5001/app:1', imagePullPolicy: Always", "imagePullSecrets: "+secrets)
	}
	s.apply(secret("good", "test"), secret("stale", "mistaken"),
		with("none", "[]"), with("missing", "[{name: absent}]"), with("wrong", "[{name: stale}]"), with("right", "[{name: good}]"))
	s.awaitRollout("right")
	denied := func(name, culprit, says string) want {
		return want{cause: cause.ImagePullDenied, subject: "Deployment pull-secrets/" + name, culprit: culprit, pods: 1, says: []string{says}}
	}
	s.expect(nil,
		denied("none", "Registry 127.0.0.1:5001", "has no pull secret"),
		denied("missing", "Secret pull-secrets/absent", "does not exist"),
		denied("wrong", "Secret pull-secrets/stale", "credentials are wrong"))
}

func unreachableRegistry(s *stage) {
	s.apply(deployment("web", 1, soundNode, "image: '127.0.0.1:5002/web:1'"), deployment("queue", 1, soundNode, "image: '127.0.0.1:5002/queue:1'"))
	s.expect(nil, want{cause: cause.RegistryUnreachable, subject: "Registry 127.0.0.1:5002", pods: 2, says: []string{"refused"}})
}

func blockedInit(s *stage) {
	s.apply(deployment("web", 1, soundNode, "", `initContainers: [{name: wait, image: 'local.test/busybox:1', command: [sh, -c, 'echo waiting for db; sleep 3600']}]`))
	// Not kubectl wait, which fails if the pod has not been created yet.
	s.sh(`running() { kn get pods -o jsonpath='{..initContainerStatuses[0].state.running}' | grep startedAt; }; await 300 running`)
	s.expect([]string{later(11 * time.Minute)}, want{cause: cause.InitContainerBlocked, subject: "Deployment blocked-init/web", pods: 1, says: []string{"waiting for db"}})
}

func missingVolume(s *stage) {
	s.apply(deployment("web", 1, soundNode, "volumeMounts: [{name: tls, mountPath: /tls}]", "volumes: [{name: tls, secret: {secretName: certificate}}]"))
	missing := want{cause: cause.ConfigMissing, subject: "Deployment missing-volume/web", culprit: "Secret missing-volume/certificate", pods: 1}
	s.expect(nil, missing)
	// The warnings stay, and must not outlive the fault.
	s.sh("kn create secret generic certificate --from-literal=key=value")
	s.awaitRollout("web")
	s.expect(nil)
}

// refusedRootCA stages a quota that keeps the control plane from giving the namespace its CA.
func refusedRootCA(s *stage) {
	s.apply("{apiVersion: v1, kind: ResourceQuota, metadata: {name: none}, spec: {hard: {configmaps: 0}}}")
	s.sh(`enforced() { kn get quota none -o jsonpath='{.status.used.configmaps}' | grep .; }; await 300 enforced`)
	// The API server's own view of the quota may lag, and let the ConfigMap be made again.
	s.sh(`gone() { kn delete configmap kube-root-ca.crt --ignore-not-found; sleep 3; ! kn get configmap kube-root-ca.crt; }; await 300 gone`)
	s.apply(deployment("web", 1, soundNode, ""))
	s.expect(nil, want{cause: cause.ConfigMissing, subject: "Deployment refused-root-ca/web", culprit: "ConfigMap refused-root-ca/kube-root-ca.crt", pods: 1,
		says: []string{"kube-controller-manager"}})
}

// healthy runs what looks a little like trouble: a late start that fails its first probes, a single crash, and a finished Job.
func healthy(s *stage) {
	s.apply(
		deployment("pulled", 1, soundNode, "image: '127.0.0.1:5000/app:1'"),
		deployment("slow", 1, soundNode, `command: [sh, -c, 'sleep 5; exec httpd -f -p 8080'], readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 2}`),
		deployment("recovered", 1, soundNode, `command: [sh, -c, '[ -e /data/ran ] && touch /data/ready && exec sleep 3600; touch /data/ran; exit 1'],
			readinessProbe: {exec: {command: [test, -e, /data/ready]}, timeoutSeconds: 30}, volumeMounts: [{name: data, mountPath: /data}]`, "volumes: [{name: data, emptyDir: {}}]"),
		`{apiVersion: batch/v1, kind: Job, metadata: {name: done}, spec: {template: {spec: {nodeName: `+soundNode+`, restartPolicy: Never,
			containers: [{name: app, image: 'local.test/busybox:1', command: ['true']}]}}}}`)
	s.sh("kn wait --timeout=5m --for=condition=Available deployment --all; kn wait --timeout=5m --for=condition=Complete job/done")
	for _, flags := range [][]string{nil, {later(time.Hour)}} {
		if report := s.expect(flags); len(report.Waiting) > 0 || report.Checked.Pods != 4 {
			s.Errorf("want four pods diagnosed and none waiting, got %+v", report)
		}
	}
}
