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
	sentInWave, failedInWave := sent-g.SentBefore, failed-g.FailedBefore
	if g.Wave > 0 && failedInWave >= fewestToHalt && 100*failedInWave > g.Tolerance*sentInWave {
		return 0, true
	}
	if g.Wave > 0 && sentInWave < g.Wave {
		return g.Wave - sentInWave, false
	}
	if waiting > 0 {
		return 0, false
	}
	g.Wave, g.SentBefore, g.FailedBefore = min(max(waveGrowth*g.Wave, firstWave), largestWave), sent, failed
	return g.Wave, false
}
