module.exports = require('./load.cjs')('verify');
