package watch

import (
	"time"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/source/live"
)

const (
	// A log comes from a node, which may be the very thing that is broken, so a finding does not wait long for it.
	logPatience, piecePatience = 700 * time.Millisecond, 3 * time.Second
	// pieceLife is how long a piece is used before it is read again, and longLife that of a log or a refusal.
	pieceLife, longLife = 15 * time.Second, time.Minute
)

// piece is evidence that is fetched and not watched. The source's mutex guards it.
type piece struct {
	arrival
	// evidence is the last that was read, or nil.
	evidence *snapshot.Builder
	expires  time.Time
}

// startPiece reads a need. Until that is done, the earlier evidence stands in if there is any.
func (s *Source) startPiece(cluster *live.Cluster, need snapshot.Need, earlier *snapshot.Builder) {
	p, life := &piece{arrival: arriving(piecePatience), evidence: earlier}, pieceLife
	if need.Kind == snapshot.Logs {
		p.arrival, life = arriving(logPatience), longLife
	}
	if earlier != nil {
		p.until = time.Time{}
	}
	s.pieces[need] = p
	go func() {
		s.slots <- struct{}{}
		fetched := snapshot.NewBuilder()
		if cluster.Fetch(s.ctx, fetched, need) != nil && !fetched.IsDamaged() {
			life = longLife
		}
		<-s.slots
		s.mutex.Lock()
		defer s.mutex.Unlock()
		late := p.evidence == nil && time.Now().After(p.until)
		p.evidence = fetched
		p.expires = time.Now().Add(life)
		close(p.done)
		if late {
			s.signal()
		}
	}()
}

func (p *piece) addTo(builder *snapshot.Builder, need snapshot.Need) {
	if p.evidence == nil {
		builder.Attempted(need, stillReading)
	} else {
		builder.Absorb(p.evidence)
	}
}

// expirePieces drops what is old, to be read again if it is asked for again. The log of a pod that is still stuck is
// renewed in the background instead, so that a slow node does not take it out of its finding now and then.
func (s *Source) expirePieces() {
	cluster := s.cluster.Again()
	for need, p := range s.pieces {
		switch {
		case !p.arrived() || time.Now().Before(p.expires):
		case need.Kind == snapshot.Logs && s.concerned[podRef(need.Namespace, need.Name)]:
			s.startPiece(cluster.Again(), need, p.evidence)
		default:
			delete(s.pieces, need)
		}
	}
}

// outdate is told of a change to an object, after which what was fetched of it no longer holds.
func (s *Source) outdate(kind snapshot.Kind, object kube.Object, gone bool) {
	need := snapshot.One(kind, object.GetNamespace(), object.GetName())
	delete(s.pieces, need)
	need.Keys = true
	delete(s.pieces, need)
	if kind != snapshot.Pods || !s.concerned[podRef(need.Namespace, need.Name)] {
		return
	}
	for log, p := range s.pieces {
		if log.Kind == snapshot.Logs && log.Namespace == need.Namespace && log.Name == need.Name {
			p.expires = time.Time{}
			if gone {
				delete(s.pieces, log)
			}
		}
	}
}
