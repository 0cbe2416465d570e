// keygrant's window on macOS, for `osascript -l JavaScript`. It reads an Alert as JSON on
// standard input, where other processes cannot see it, and prints a Reply.
//
// To the Objective-C bridge, a method with no arguments is called by naming it, as in
// `alert.layout`, and a 64-bit integer can arrive as a string.

/** @typedef {{text: string, size: number, bold: boolean, ink: Colour, paper?: Colour, tint: number}} Run */
/** @typedef {{label: string, key: string, allows: boolean}} Button */
/**
 * @typedef {object} Alert
 * @property {Run[]} runs
 * @property {{label: string, hidden: boolean}[]} [fields]
 * @property {Button[]} buttons
 * @property {number} settleMs How long no button counts.
 * @property {number} typingMs How long no key counts.
 * @property {number} pauseMs How long keys must then rest.
 * @property {boolean} dry Set to make the window without showing it.
 */
/** @typedef {{unavailable: string} | {button: string, typed: string[], shownMs: number}} Reply */
/** @typedef {{alert: NSAlert, scroll: NSScrollView, view: NSTextView, fields: NSTextField[], buttons: NSButton[]}} Parts */

const UTF8 = 4;
const ACCESSORY_APP = 1;
const LEFT_TO_RIGHT = 0;
const ALWAYS_VISIBLE_SCROLLER = 0;
const MODAL_PANEL_LEVEL = 8;
const ON_EVERY_SPACE = 1 | 256;
const FIRST_BUTTON = 1000;
const WHOLE_SESSION = 0;
const KEY_DOWN = 10;

const FIELD_HEIGHT = 30;
const LEAST_TEXT_HEIGHT = 60;
// This is room for the scroller and the text's padding, so that no row wraps and loses its margin.
const SPARE_WIDTH = 40;

/** @returns {string} */
function run() {
  ObjC.import("Cocoa");
  ObjC.import("CoreGraphics");
  const input = $.NSFileHandle.fileHandleWithStandardInput.readDataToEndOfFile;
  return JSON.stringify(ask(JSON.parse($.NSString.alloc.initWithDataEncoding(input, UTF8).js)));
}

/**
 * @param {Alert} request
 * @returns {Reply}
 */
function ask(request) {
  ObjC.bindFunction("CGSessionCopyCurrentDictionary", ["id", []]);
  if ($.CGSessionCopyCurrentDictionary().isNil()) {
    return { unavailable: "this session has no desktop" };
  }
  const app = $.NSApplication.sharedApplication;
  app.setActivationPolicy(ACCESSORY_APP);
  const parts = build(request);
  if (!fit(parts)) {
    return { unavailable: "the dialog does not fit this screen" };
  }
  app.mainMenu = editMenu();
  const shownMs = guard(request, parts);
  if (request.dry) {
    return { button: "", typed: [], shownMs: 0 };
  }
  app.activateIgnoringOtherApps(true);
  const pressed = request.buttons[Number(parts.alert.runModal) - FIRST_BUTTON];
  return { button: pressed ? pressed.label : "", typed: parts.fields.map((field) => field.stringValue.js), shownMs: shownMs() };
}

/**
 * The bridge lacks NSAttributedString's initializers on some versions, so the text is appended.
 * It then has the attributes of the character before it, so every run sets them all.
 * @param {Run[]} runs
 */
function styled(runs) {
  const text = $.NSMutableAttributedString.alloc.init;
  const paragraph = $.NSMutableParagraphStyle.alloc.init;
  paragraph.baseWritingDirection = LEFT_TO_RIGHT;
  let at = 0;
  for (const part of runs) {
    const range = $.NSMakeRange(at, part.text.length);
    at += part.text.length;
    text.mutableString.appendString(part.text);
    text.addAttributeValueRange($.NSParagraphStyleAttributeName, paragraph, range);
    text.addAttributeValueRange($.NSFontAttributeName, $.NSFont.monospacedSystemFontOfSizeWeight(part.size, part.bold ? 0.4 : 0), range);
    text.addAttributeValueRange($.NSForegroundColorAttributeName, $.NSColor[part.ink], range);
    const paper = part.paper ? $.NSColor[part.paper].colorWithAlphaComponent(part.tint) : $.NSColor.clearColor;
    text.addAttributeValueRange($.NSBackgroundColorAttributeName, paper, range);
  }
  return text;
}

/**
 * @param {Alert} request
 * @returns {Parts}
 */
function build(request) {
  const text = styled(request.runs);
  const width = Math.max(480, Math.ceil(text.size.width) + SPARE_WIDTH);
  const scroll = $.NSScrollView.alloc.initWithFrame($.NSMakeRect(0, 0, width, LEAST_TEXT_HEIGHT));
  scroll.hasVerticalScroller = true;
  scroll.autohidesScrollers = true;
  scroll.scrollerStyle = ALWAYS_VISIBLE_SCROLLER;
  const view = $.NSTextView.alloc.initWithFrame($.NSMakeRect(0, 0, width - SPARE_WIDTH / 2, 1));
  view.editable = false;
  view.verticallyResizable = true;
  view.maxSize = $.NSMakeSize(width, 1e9);
  view.textStorage.setAttributedString(text);
  view.layoutManager.ensureLayoutForTextContainer(view.textContainer);
  view.sizeToFit;
  scroll.documentView = view;

  const fields = (request.fields ?? []).map(({ label, hidden }, i, all) => {
    const frame = $.NSMakeRect(0, (all.length - 1 - i) * FIELD_HEIGHT, width, FIELD_HEIGHT - 6);
    const field = (hidden ? $.NSSecureTextField : $.NSTextField).alloc.initWithFrame(frame);
    field.placeholderString = label;
    return field;
  });
  const alert = $.NSAlert.alloc.init;
  alert.messageText = "keygrant";
  return { alert, scroll, view, fields, buttons: request.buttons.map(({ label }) => alert.addButtonWithTitle(label)) };
}

/**
 * Gives the text what height the screen has left. The rest of an alert differs in size between versions of macOS.
 * @param {Parts} parts
 * @returns {boolean} Whether the window is on screen whole.
 */
function fit({ alert, scroll, view, fields }) {
  const room = $.NSScreen.mainScreen.visibleFrame.size;
  const width = scroll.frame.size.width;
  const below = fields.length * FIELD_HEIGHT;
  /** @param {number} height */
  const layOut = (height) => {
    const box = $.NSView.alloc.initWithFrame($.NSMakeRect(0, 0, width, below + height));
    scroll.frame = $.NSMakeRect(0, below, width, height);
    for (const part of [scroll, ...fields]) {
      box.addSubview(part);
    }
    alert.accessoryView = box;
    alert.layout;
    return alert.window.frame.size;
  };
  let size = layOut(Math.min(Math.ceil(view.frame.size.height) + 4, room.height));
  if (size.height > room.height) {
    alert.informativeText = "Scroll through all of it.";
    const spare = room.height - layOut(LEAST_TEXT_HEIGHT).height;
    size = layOut(LEAST_TEXT_HEIGHT + Math.max(0, Math.floor(spare) - 10));
  }
  view.scrollPoint($.NSMakePoint(0, 0));
  alert.window.initialFirstResponder = fields[0] ?? view;
  alert.window.autorecalculatesKeyViewLoop = true;
  alert.window.hidesOnDeactivate = false;
  alert.window.collectionBehavior = ON_EVERY_SPACE;
  return size.width <= room.width && size.height <= room.height;
}

/** Command-V and Command-C work only through a menu. */
function editMenu() {
  const edit = $.NSMenuItem.alloc.init;
  edit.submenu = $.NSMenu.alloc.init;
  edit.submenu.addItemWithTitleActionKeyEquivalent("Paste", "paste:", "v");
  edit.submenu.addItemWithTitleActionKeyEquivalent("Copy", "copy:", "c");
  const menu = $.NSMenu.alloc.init;
  menu.addItem(edit);
  return menu;
}

/**
 * Keeps the buttons from early clicks and stray keys, and Allow off until every row has been in view.
 * @param {Alert} request
 * @param {Parts} parts
 * @returns {() => number} How long the window has been on screen.
 */
function guard(request, { alert, scroll, view, buttons }) {
  /** @type {number | undefined} */
  let shownAt;
  let seenTo = 0;
  let takesKeys = false;
  const shownMs = () => (shownAt === undefined ? 0 : Date.now() - shownAt);
  const update = () => {
    if (alert.window.isVisible) {
      shownAt ??= Date.now();
      alert.window.level = MODAL_PANEL_LEVEL; // AppKit lowers it when another program is in front
      const { origin, size } = scroll.documentVisibleRect;
      if (origin.y <= seenTo + 1) {
        seenTo = Math.max(seenTo, origin.y + size.height);
      }
    }
    // This is read from the start, so that a dry run fails where the bridge lacks it.
    const restedMs = 1000 * $.CGEventSourceSecondsSinceLastEventType(WHOLE_SESSION, KEY_DOWN);
    takesKeys ||= shownMs() >= request.typingMs && restedMs >= request.pauseMs;
    request.buttons.forEach(({ key, allows }, i) => {
      buttons[i].enabled = shownMs() >= request.settleMs && (!allows || seenTo >= view.frame.size.height - 1);
      buttons[i].keyEquivalent = takesKeys ? key : "";
      buttons[i].refusesFirstResponder = !takesKeys;
    });
  };
  update();
  const timer = $.NSTimer.timerWithTimeIntervalRepeatsBlock(0.03, true, update);
  for (const mode of [$.NSModalPanelRunLoopMode, $.NSEventTrackingRunLoopMode]) {
    $.NSRunLoop.currentRunLoop.addTimerForMode(timer, mode);
  }
  return shownMs;
}
