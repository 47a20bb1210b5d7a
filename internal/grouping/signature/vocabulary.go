package signature

import "strings"

// role says what a word tells about itself, or about what follows it.
type role uint16

const (
	// particle is a word of grammar, or a verb, which data seldom consists of.
	particle role = 1 << iota
	// symptom says what went wrong.
	symptom
	// beforeCode stands before a code, as in "errno 2".
	beforeCode
	// beforeStatus stands before an HTTP status, but before other numbers too.
	beforeStatus
	// qualifiesCode tells "exit code" from "postal code".
	qualifiesCode
	// beforeSchema stands before the name of a part of the program or its schema, as in `column "phone"`.
	beforeSchema
	// beforeKey stands before such a name, or before data.
	beforeKey
	// beforeName stands before the name of a person, a firm or a place.
	beforeName
	// beforeText is a key whose value is an error message.
	beforeText
	// unit belongs to the value beside it, as in "30 ms" or "5 March".
	unit
	theWordCode
	// isCode marks a token that is a code or a schema's name, though it could still turn out to be data.
	isCode
)

// vocabulary only gives the first guess at a word. It is never changed.
var vocabulary = func() map[string]role {
	all := map[string]role{}
	for r, words := range map[role]string{
		particle: `a an the is are was were be been has have had do does did can could must may should would will for from to of in on at
			by with without into as and or but if than then when while because after before during over under up down out off too
			already still yet only more less any this that it its get post put patch delete head read write open close create update
			insert select send receive load save parse fetch find start stop connect success successful ok new old sent
			no not cannot large long short small high low full bad wrong
			die das dem ein eine ist sind wurde wurden hat kann konnte für zu mit und oder est`,
		symptom: `can't unable failed failure invalid illegal unknown unexpected unsupported unavailable unreachable
			unauthorized unauthenticated forbidden denied refused reset rejected declined aborted cancelled canceled closed broken
			timeout timed deadline exceeded exhausted expired revoked missing required empty blank null nil undefined duplicate exists
			found conflict deadlock locked blocked disabled suspended mismatch malformed corrupt insufficient overflow
			negative busy stale interrupted throttled violates violated permission directory
			unreadable incomplete inactive offline lost eof gone internal limit
			nicht kein keine fehlt ungültig abgelaufen verweigert gesperrt gefunden unbekannt fehlgeschlagen invalide introuvable`,
		beforeCode: `status statuscode errno errorcode errcode sqlstate exit exitcode rc error err exception signal
			hresult winerror reason fehler fehlercode`,
		theWordCode:   `code`,
		beforeStatus:  `http https returned returns answered responded replied response got gave received with was failed failure smtp`,
		qualifiesCode: `status exit error response result return reason vendor http sql fault failure exception decline grpc`,
		beforeSchema: `column constraint relation table field property attribute method function invoke because reading setting
			parameter argument variable member collection object named spalte tabelle feld colonne`,
		beforeKey: `key keyerror index type path header class module topic queue`,
		beforeName: `user username customer client patient tenant branch account merchant driver employee supplier vendor recipient
			sender owner holder guest person company partner carrier store shop depot warehouse city town country region name
			for from by product article item host server kunde benutzer ort filiale`,
		beforeText: `error errors err message msg reason detail desc description error_description errormessage cause exception code
			errorcode failed failure field op operation action`,
		unit: `ns us µs ms s sec secs second seconds millis milliseconds min minute minutes h hour hours day days b kb mb gb kib mib gib
			byte bytes kg g am pm utc gmt cet cest z jan feb mar apr may jun jul aug sep oct nov dec january february march april june
			july august september october november december mon tue wed thu fri sat sun chf eur usd gbp
			monday tuesday wednesday thursday friday saturday sunday`,
	} {
		for word := range strings.FieldsSeq(words) {
			all[word] |= r
		}
	}
	return all
}()

func roleOf(word string) role {
	var lower [24]byte
	if len(word) > len(lower) {
		return 0
	}
	for i := range len(word) {
		if isDigit(word[i]) { // spares ids the look-up
			return 0
		}
		lower[i] = toLower(word[i])
	}
	return vocabulary[string(lower[:len(word)])]
}

func (r role) is(roles role) bool { return r&roles != 0 }
