package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func (s *stage) ownedBy(kind, name string) string {
	uid := s.sh(fmt.Sprintf("k get %s %s -o jsonpath={.metadata.uid}", strings.ToLower(kind), name))
	return fmt.Sprintf("metadata: {ownerReferences: [{apiVersion: example.test/v1, kind: %s, name: %s, uid: %s, controller: true}]}", kind, name, uid)
}

func customType(kind string) string {
	return fmt.Sprintf(`apiextensions.k8s.io/v1 CustomResourceDefinition %[2]ss.example.test: spec: {group: example.test, scope: Namespaced,
		names: {kind: %[1]s, plural: %[2]ss, shortNames: [%.3[2]s]}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}`, kind, strings.ToLower(kind))
}

func TestFindingsRollUpThroughCustomResources(t *testing.T) {
	s := newStage(t)
	s.node("node-a")
	s.apply(customType("Broker"), customType("Shard"))
	s.awaitServed("brokers.example.test", "shards.example.test")
	s.apply("example.test/v1 Broker main:")
	s.apply("example.test/v1 Shard main-0: " + s.ownedBy("Broker", "main"))
	s.apply("apps/v1 Deployment inner: "+s.ownedBy("Shard", "main-0")+", spec: {replicas: 2, "+template("inner", requests("cpu: 8"))+"}", deployment("web", 1, ""))

	w := want{"InsufficientResources Broker $NS/main", "", []string{"Deployment $NS/inner"}}
	before := s.expect(w)
	for _, args := range [][]string{{"bro/main"}, {"brokers.example.test/main"}, {"deploy", "inner"}, {"-l", "app=inner"}, {strings.Split(before.Pods[0], "/")[1]}} {
		s.expect(w, args...)
	}
	s.expectHealthy("deploy/web")

	s.sh("k delete pods -l app=inner")
	if after := s.expect(w); after.ID != before.ID || after.Pods[0] == before.Pods[0] {
		t.Errorf("the id should outlive the pods: %s with %v, then %s with %v", before.ID, before.Pods, after.ID, after.Pods)
	}
	s.sh("k annotate broker main whystuck/ignore=true")
	s.expectHealthy()
}

func TestAFinalizerHoldsAClaimAndItsNamespace(t *testing.T) {
	s := newStage(t)
	s.node("node-a")
	s.apply(deployment("vault-operator", 0, ""))
	s.apply("v1 PersistentVolumeClaim data: metadata: {finalizers: [vault.example.test/backup]}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}")
	s.sh("k delete pvc data --wait=false")
	s.expectHealthy("deploy/vault-operator")
	s.expect(want{"FinalizerStuck PersistentVolumeClaim $NS/data", "Deployment $NS/vault-operator", []string{"vault.example.test/backup", "no ready pod"}}, later(2*time.Minute))

	s.sh("kubectl delete ns $NS --wait=false")
	f := s.expect(want{"FinalizerStuck PersistentVolumeClaim $NS/data", "", []string{"Namespace $NS", "may have been uninstalled"}}, later(2*time.Minute))
	s.sh(f.Fixes[len(f.Fixes)-1].Commands[0] + "; k wait --for=delete pvc/data")
}

func TestAKindThatIsNotCheckedGetsNoTick(t *testing.T) {
	s := newStage(t)
	s.node("node-a")
	s.install("example.test/v1 Database Namespaced")
	s.apply("example.test/v1 Database main:", "example.test/v1 Database podless:", "v1 Service web: spec: {selector: {app: absent}, ports: [{port: 80}]}")
	s.apply("apps/v1 Deployment inner: " + s.ownedBy("Database", "main") + ", spec: {replicas: 1, " + template("inner", "") + "}")
	s.eventually(s.finished)
	s.expectHealthy("database/main")
	s.require(s.whystuck("svc/web"), 2, "svc/web: whystuck does not check")
	s.require(s.whystuck("database/podless"), 2, "Database/podless: whystuck does not check")
	s.sh(`k patch database main --type merge -p '{"status":{"conditions":[{"type":"Ready","status":"False"}]}}'`)
	s.require(s.whystuck("database/main"), 2, "its condition Ready is False")
}
