// Package scenario holds the tests of the whole service. They run twice: on the
// in-process broker and SQLite, and in e2e on Apache Kafka and PostgreSQL.
package scenario

import (
	"database/sql"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/ehs/ehs/persistence"
)

// Environment is the servers that the scenarios run on.
type Environment struct {
	Brokers []string
	// Many is the size of a replay or an outage.
	Many int
	// Database returns an empty database.
	Database func(t *testing.T) Database
}

// Database is a database that a scenario has to itself.
type Database struct {
	// Open returns another connection to it.
	Open func() (persistence.Store, error)
	// SQL reaches its tables without the Store.
	SQL *sql.DB
	// Stop takes it away until start is called. Other databases may go with it.
	Stop func() (start func())
}

// Run runs every scenario.
func Run(t *testing.T, env Environment) {
	run := func(t *testing.T, parallel bool, scenarios ...func(*world)) {
		for _, scenario := range scenarios {
			name := runtime.FuncForPC(reflect.ValueOf(scenario).Pointer()).Name()
			t.Run(name[strings.LastIndex(name, ".")+1:], func(t *testing.T) {
				if parallel {
					t.Parallel()
				}
				scenario(newWorld(t, env))
			})
		}
	}
	t.Run("alone", func(t *testing.T) { run(t, false, databaseOutageLosesNothing, resendThroughADatabaseOutageIsSentOnce) })
	t.Run("together", func(t *testing.T) {
		run(t, true,
			resendIsByteExact, resendKeepsItsPartition, resendToAPartitionThatIsGone, badTextInOneOfFiveHundred,
			recordsNearTheSizeLimit, sameKeyThriceIsThreeErrors, twoServicesFailOneOffset,

			escalatesAfterExactlyTheRetries, threeHundredRetriesStayFlat, linksWithoutAResendID, sameBytesAreANewMessage,
			sameIDIsANewMessage, reserialisedResendIsLinked, foreignResendIsNoNewMessage, twoGroupsComeToRest,
			refusedResendIsBlamedAlone, missingTopicHoldsUpNoOther, forbiddenOriginIsNeverResent, racingSendersSendOnce,

			missingErrorTopicIsWaitedOut, refusingErrorTopicIsWaitedOut, missingErrorTopicHoldsUpNoOther, reportIsStoredOnce,
			junkGoesToTheDeadLetterTopic, rejectedRecordDoesNotSinkItsBatch, referenceToARecordThatIsGone, errorsAreGrouped,

			onlyDamagedBatchesAreSkipped, cutConnectionSkipsNothing, strategiesThatDoNotSkipLoseNothing, intakeWaitsAtDamageAndSaysSo,
			openTransactionShowsAsAStall, intakeRecordsBeforeItSkips, stopEndsTheServicesRun, removedRecordsShowAsALoss,
			recreatedErrorTopicLosesNothing, recreatedBusinessTopicIsReadFromItsStart, recreatedDeadLetterTopicHidesNothing,

			oneTopicMixesFormats, originalIsRestoredOrTheCopyKept, manyOriginalsAreRestored, firstContactIsSafe, predecessorsBacklogIsLive,
			observerSendsNothing, patternPicksUpNewTopics, eachClusterGetsItsOwn, unavailableDecoderIsWaitedOut,
			jeapEventOutlastsARegistryOutage, jeapWrappersComeOff, reactivationGuessesNoOrigin, messageCannotNameItsReport, sourceFillsInAMissingOrigin,
			anotherRecordIsNotResent, unreadableRecordIsTakenInLater, topicOnBothClustersStaysOnItsOwn,

			waitingResendSaysWhyAndIsKept, lateFailureCorrectsTheOutcome, consumedWaitsForIntakeButNotForMarkers,
			replayHaltsAndResumes, replayHaltsForAConsumerThatCommitsFirst, replayWithUnknownOutcomesKeepsToItsRate, replayHoldsBackWhileItsConsumerIsDown,
			withoutHoldsEachStepResendsAll, outageIsHeldAndHeals, poisonDoesNotKeepItsGroupOnHold, holdIsEndedOrEscalates, pausesStopAutomaticResends,
			preflightTellsWhatAResendWouldDo, staleRecordGoesToAnOperator, sharedTopicNeedsAnOptInOrARetryTopic,

			tasksFollowTheStates, taskServiceDownDelaysNothing, hooksThatPanicLoseNothing, openErrorsNeverExpire,
			housekeepingLeavesNoOrphans, everyInstanceServesTheGauges, shutdownInMidHandlerIsNoFailure,

			aGroupsTaskFollowsItsErrors, aHundredThousandErrorsPageOnce, aBusyPagerIsLeftAlone, tasksKeepTheScopeTheyBeganWith,
			groupTasksSurviveEveryInterruption, anErrorJoinsWhileItsTaskCloses, tenClicksCreateOneTicket, aTicketInDoubtIsNotAskedForAtOnce,

			bulkClickAndSchedulerSendOnce, oneOfAThousandTargetsADeletedTopic, onlyTheConfirmedErrorsGo, keysAreResentInOffsetOrder,
			operationsPauseResumeAndCancel, operationsOutliveTheirInstance,

			staleTabSendsNothing, backgroundChangeIsNoConflict, everyDigitSurvivesAnEdit, closedGroupRegresses, reopensOnce,
			erasureLeavesNoTrace, erasureCatchesUpWithAResend, deadLettersAreReactivatedOrDismissed,

			everyFilterFinds, everySortPagesOverTies, searchThatIsCutShortGoesOn, maskedValueCannotBeFound,
		)
		run(t, true, slices.Concat(identityScenarios, doubtScenarios, erasureScenarios, progressScenarios, fidelityScenarios, secrecyScenarios)...)
	})
}
