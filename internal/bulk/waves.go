package bulk

import "github.com/ehs/ehs/errorstate"

const (
	firstWave   = 10
	waveGrowth  = 4
	largestWave = 50_000
	// fewestToHalt keeps one or two failures from halting a wave that has only begun.
	fewestToHalt = 3
)

// nextInWave returns how many more may be sent, given the operation's resends so far, and begins a wave if it is time to.
func nextInWave(g *errorstate.Guard, sent, waiting, failed int) (room int, halt bool) {
	if waveFailed(*g, sent, failed, false) {
		return 0, true
	}
	if sentInWave := sent - g.SentBefore; g.Wave > 0 && sentInWave < g.Wave {
		return g.Wave - sentInWave, false
	}
	if waiting > 0 {
		return 0, false
	}
	g.Wave, g.SentBefore, g.FailedBefore = min(max(waveGrowth*g.Wave, firstWave), largestWave), sent, failed
	return g.Wave, false
}

// waveFailed reports whether too many resends have failed since the wave began. At the end, even one can be too many.
func waveFailed(g errorstate.Guard, sent, failed int, atEnd bool) bool {
	sentInWave, failedInWave := sent-g.SentBefore, failed-g.FailedBefore
	return g.Wave > 0 && (atEnd || failedInWave >= fewestToHalt) && 100*failedInWave > g.Tolerance*sentInWave
}
