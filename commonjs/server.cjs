module.exports = require('./load.cjs')('server');
