package scenario

// progressScenarios show that intake's progress is what the database holds.
var progressScenarios = []func(*world){}
