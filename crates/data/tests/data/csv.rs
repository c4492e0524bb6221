//! Tables of boxes, as spreadsheets and scripts save them.

use crate::fixture::{CAT, Folder, boxes, messages, splits};

fn table(text: &str) -> Folder {
    Folder::with(&[("boxes.csv", text), ("images/a.jpg", "")])
}

#[test]
fn any_separator_title_and_naming_of_columns_gives_the_box() {
    for text in [
        "sep=;\nfilename;class;xmin;ymin;xmax;ymax\na.jpg;cat;20,0;10,00;60,0;30\n",
        "My boxes,,,,,\n,,,,,\n\"File Name\",Label,X Min (px),Y Min,X Max,Y Max\n a.jpg , cat ,20,10,60,30\n,,,,,\n",
        "image\tlabel\tcx\tcy\tw\th\nimages\\a.jpg\tcat\t40\t20\t40\t20",
        "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name,image_width,image_height\ncat,20,10,40,20,a.jpg,80,40",
        ",image_id,class_id,class,left,top,width,height\n0,a,7,cat,2e1,10.000,40,20",
        "file,class,x1,y1,x2,y2,width,height\na.jpg,cat,20,10,60,30,40,20",
        "file|class|x1|y1|x2|y2\nfile|class|x1|y1|x2|y2\na.jpg|cat|20|10|60|30",
    ] {
        for path in ["", "boxes.csv"] {
            let dataset = table(text).open(path);
            assert_eq!((boxes(&dataset), &*messages(&dataset)), (vec![CAT.into()], ""), "{text}");
        }
    }
}

#[test]
fn a_table_with_two_readings_or_a_bad_row_names_the_line_and_the_cause() {
    let header = "file,class,xmin,ymin,xmax,ymax\n\n";
    for (text, expected) in [
        (
            "file,class,x,y,width,height\na.jpg,cat,20,10,40,20".into(),
            "boxes.csv:1: x and y may be",
        ),
        (
            "file,species,xmin,ymin,xmax,ymax\na.jpg,cat,20,10,60,30".into(),
            "no column called class",
        ),
        (
            "file;class;xmin;ymin;xmax;ymax\na.jpg;cat;20;10;1.060;30".into(),
            "boxes.csv:2: \"1.060\" may have",
        ),
        (format!("{header}a.jpg,cat,20,5,10,5,60,30"), "boxes.csv:3: the row has 8 cells"),
        (format!("{header}a.jpg,cat,20,,60,30"), "boxes.csv:3: one of the box's"),
        (format!("{header}a.jpg,cat,20,ten,60,30"), "boxes.csv:3: \"ten\" is not a number"),
        (format!("{header}a.jpg,cat,\"2,0,0\",10,60,30"), "boxes.csv:3: \"2,0,0\" is not a number"),
        (format!("{header}a.jpg,cat,,,,"), "boxes.csv:3: the row has a class"),
        (format!("{header}a.jpg,,20,10,60,30"), "boxes.csv:3: a box has no class"),
    ] {
        let error = table(&text).error("");
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn splits_come_from_a_column_or_from_the_files_names() {
    let row = |name: &str| format!("{name}.jpg,cat,20,10,60,30");
    let header = "file,class,xmin,ymin,xmax,ymax";
    let pictures = [("images/a.jpg", ""), ("images/b.jpg", "")];
    let one = format!("{header},split\n{},TRAIN\n{},valid", row("a"), row("b"));
    let (train, val) = (format!("{header}\n{}", row("a")), format!("{header}\n{}", row("b")));
    let all = format!("{train}\n{}", row("b"));
    let tables: [&[(&str, &str)]; 2] = [
        &[("set.csv", &one)],
        &[("train_labels.csv", &train), ("val_labels.csv", &val), ("labels.csv", &all)],
    ];
    for files in tables {
        assert_eq!(splits(&Folder::with(&[files, &pictures].concat()).open("")), "train 1, val 1");
    }
    let rivals = Folder::with(&[pictures[0], ("old.csv", &train), ("new.csv", &train)]);
    assert!(rivals.error("").contains("is labelled in new.csv too"));
}

#[test]
fn the_class_may_be_left_out_and_the_picture_be_called_name() {
    for (text, expected) in [
        ("image,xmin,ymin,xmax,ymax\na.jpg,20,10,60,30", "object 20 10 60 30"),
        ("name,class,xmin,ymin,xmax,ymax\na.jpg,cat,20,10,60,30", CAT),
    ] {
        assert_eq!(boxes(&Folder::with(&[("a.csv", text), ("a.jpg", "")]).open("")), [expected]);
    }
    let doubtful = "image,species,xmin,ymin,xmax,ymax\na.jpg,cat,20,10,60,30";
    assert!(
        Folder::with(&[("a.csv", doubtful), ("a.jpg", "")])
            .error("")
            .contains("no column called class")
    );
}
